// Products of a few vectors with some *lines*: the rows of `a` or the columns of `b`, whichever are
// more. Both run along the depth, so nothing is packed and no lane is idle.
//
// A deep sum is cut into *chunks* that threads can share. The depth alone fixes them, and their
// partial sums are added in order.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/gemm/float.h"
#include "kernels/gemm/vector_product.h"
#include "ops/floats.h"
#include "ops/gemm/algorithm.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t dot_chunk_depth = 16 << 10;

// A task's lines stay in the cache while the vectors go by.
constexpr int64_t task_floats = 32 << 10;
constexpr int64_t most_task_lines = 256;

class DotPlan final : public GemmPlan {
 public:
  DotPlan(const GemmProblem& problem, int threads)
      : problem_(problem),
        lines_are_rows_(problem.rows >= problem.columns),
        lines_(std::max(problem.rows, problem.columns)),
        vectors_(std::min(problem.rows, problem.columns)),
        chunks_(divide_up(problem.depth, dot_chunk_depth)),
        task_lines_(std::clamp<int64_t>(task_floats / problem.depth, 4, most_task_lines)),
        threads_(threads) {}

  // `[matrix][vector][line][chunk]`
  int64_t scratch_bytes() const override {
    return chunks_ == 1 ? 0 : problem_.matrices() * vectors_ * lines_ * chunks_ * float_bytes;
  }

  void run(const GemmOperands& operands, std::byte* scratch) const override {
    auto* const partial = reinterpret_cast<float*>(scratch);
    const int64_t blocks = divide_up(lines_, task_lines_);
    parallel_for(problem_.matrices() * blocks * chunks_, threads_,
                 [&](int64_t task, int /*worker*/) {
                   compute(operands, task / chunks_ / blocks, task / chunks_ % blocks * task_lines_,
                           task % chunks_, partial);
                 });
    if (chunks_ > 1) {
      add_up(operands, partial);
    }
  }

 private:
  void compute(const GemmOperands& first, int64_t matrix, int64_t first_line, int64_t chunk,
               float* partial) const;
  void add_up(const GemmOperands& first, const float* partial) const;

  void store(float sum, std::byte* out, int64_t line, int64_t vector) const {
    const int64_t offset =
        lines_are_rows_ ? problem_.out.offset(line, vector) : problem_.out.offset(vector, line);
    std::memcpy(out + offset * float_bytes, &sum, float_bytes);
  }

  GemmProblem problem_;
  bool lines_are_rows_;
  int64_t lines_;
  int64_t vectors_;
  int64_t chunks_;
  int64_t task_lines_;
  int threads_;
};

void DotPlan::compute(const GemmOperands& first, int64_t matrix, int64_t first_line, int64_t chunk,
                      float* partial) const {
  const GemmOperands operands = problem_.operands_of(matrix, first);
  const int64_t start = chunk * dot_chunk_depth;
  const std::byte* lines = operands.a + start * float_bytes;
  const std::byte* vectors = operands.b + start * float_bytes;
  int64_t line_bytes = problem_.a.row * float_bytes;
  int64_t vector_bytes = problem_.b.column * float_bytes;
  if (!lines_are_rows_) {
    std::swap(lines, vectors);
    std::swap(line_bytes, vector_bytes);
  }

  const int64_t count = std::min(task_lines_, lines_ - first_line);
  float sums[most_task_lines];
  for (int64_t vector = 0; vector < vectors_; ++vector) {
    kernels::table<kernels::VectorProductKernels>(problem_.machine.isa)
        .dot_rows(lines + first_line * line_bytes, line_bytes, count,
                  vectors + vector * vector_bytes,
                  std::min(dot_chunk_depth, problem_.depth - start), sums);
    for (int64_t line = first_line; line < first_line + count; ++line) {
      if (chunks_ == 1) {
        store(sums[line - first_line], operands.out, line, vector);
      } else {
        partial[((matrix * vectors_ + vector) * lines_ + line) * chunks_ + chunk] =
            sums[line - first_line];
      }
    }
  }
}

void DotPlan::add_up(const GemmOperands& first, const float* partial) const {
  for (int64_t matrix = 0; matrix < problem_.matrices(); ++matrix) {
    std::byte* const out = problem_.operands_of(matrix, first).out;
    for (int64_t output = 0; output < vectors_ * lines_; ++output, partial += chunks_) {
      const double sum = std::accumulate(partial, partial + chunks_, 0.0);
      store(static_cast<float>(sum), out, output % lines_, output / lines_);
    }
  }
}

std::optional<double> dot_cost(const GemmProblem& problem, const GemmWeights* weights) {
  if (!problem.is_float32() || weights != nullptr || problem.has_epilogue() || problem.depth < 2 ||
      problem.a.column != 1 || problem.b.row != 1) {
    return std::nullopt;
  }
  const int64_t lanes = kernels::table<kernels::GemmKernels>(problem.machine.isa).lanes;

  // Each output ends by adding up its lanes and leaving alone.
  const Rates& rates = problem.machine.rates;
  const double per_output =
      10 * rates.scattered_element +
      static_cast<double>(divide_up(problem.depth, lanes)) * rates.unaligned_load;
  return static_cast<double>(problem.matrices()) *
         (rates.kernel_call / 2 + static_cast<double>(problem.rows * problem.columns) * per_output);
}

std::unique_ptr<GemmPlan> dot_plan(const GemmProblem& problem, const GemmWeights* /*weights*/,
                                   int threads) {
  return std::make_unique<DotPlan>(problem, threads);
}

}  // namespace

const GemmAlgorithm dot_gemm = {"gemm/dot", "too few rows or columns would fill a tile", dot_cost,
                                dot_plan};

}  // namespace stridewise
