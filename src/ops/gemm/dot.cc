// Products of a few vectors with some *lines*: the rows of `a` or the columns of `b`, whichever are
// more. Both run along the depth, so nothing is packed and no lane is idle.
//
// A deep sum is cut into *chunks* that threads can share. The depth alone fixes them, and their
// partial sums are added in order.
//
// The lines of a narrow `b` are widened a few at a time, into the first-level cache.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/gemm/float.h"
#include "kernels/gemm/vector_product.h"
#include "ops/floats.h"
#include "ops/gemm/algorithm.h"
#include "ops/gemm/blocks.h"
#include "ops/gemm/widening.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t dot_chunk_depth = 16 << 10;
constexpr int64_t widened_chunk_depth = 1 << 10;
constexpr int64_t widened_floats = 4 * widened_chunk_depth;

// A task's lines stay in the cache while the vectors go by.
constexpr int64_t task_floats = 32 << 10;
constexpr int64_t most_task_lines = 256;

class DotPlan final : public GemmPlan {
 public:
  DotPlan(const GemmProblem& problem, int threads)
      : problem_(problem),
        widening_(problem.widens_b() ? std::optional<WideningReader>(problem) : std::nullopt),
        lines_are_rows_(problem.rows >= problem.columns && !widening_),
        lines_(lines_are_rows_ ? problem.rows : problem.columns),
        vectors_(lines_are_rows_ ? problem.columns : problem.rows),
        chunk_depth_(widening_ ? even_piece_of_granules(problem.depth, kernels::code_run,
                                                        widened_chunk_depth)
                               : dot_chunk_depth),
        chunks_(divide_up(problem.depth, chunk_depth_)),
        task_lines_(
            std::clamp<int64_t>(task_floats / problem.depth, widening_ ? 16 : 4, most_task_lines)),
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
  std::optional<WideningReader> widening_;
  bool lines_are_rows_;
  int64_t lines_;
  int64_t vectors_;
  int64_t chunk_depth_;
  int64_t chunks_;
  int64_t task_lines_;
  int threads_;
};

void DotPlan::compute(const GemmOperands& first, int64_t matrix, int64_t first_line, int64_t chunk,
                      float* partial) const {
  const GemmOperands operands = problem_.operands_of(matrix, first);
  const int64_t start = chunk * chunk_depth_;
  const int64_t depth = std::min(chunk_depth_, problem_.depth - start);
  const int64_t end = std::min(first_line + task_lines_, lines_);
  const std::byte* const vectors =
      (lines_are_rows_ ? operands.b : operands.a) + start * float_bytes;
  const int64_t vector_bytes = (lines_are_rows_ ? problem_.b.column : problem_.a.row) * float_bytes;
  const auto dot_rows =
      kernels::table<kernels::VectorProductKernels>(problem_.machine.isa).dot_rows;

  const auto multiply = [&](const void* lines, int64_t line_bytes, int64_t line, int64_t count) {
    float sums[most_task_lines];
    for (int64_t vector = 0; vector < vectors_; ++vector) {
      dot_rows(static_cast<const std::byte*>(lines), line_bytes, count,
               vectors + vector * vector_bytes, depth, sums);
      for (int64_t index = 0; index < count; ++index) {
        if (chunks_ == 1) {
          store(sums[index], operands.out, line + index, vector);
        } else {
          partial[((matrix * vectors_ + vector) * lines_ + line + index) * chunks_ + chunk] =
              sums[index];
        }
      }
    }
  };

  if (!widening_) {
    const int64_t line_bytes = (lines_are_rows_ ? problem_.a.row : problem_.b.column) * float_bytes;
    const std::byte* const lines =
        (lines_are_rows_ ? operands.a : operands.b) + start * float_bytes;
    return multiply(lines + first_line * line_bytes, line_bytes, first_line, end - first_line);
  }

  alignas(cache_line_bytes) float widened[widened_floats];
  const int64_t together = widened_floats / depth / 4 * 4;
  for (int64_t line = first_line; line < end; line += together) {
    const int64_t count = std::min(together, end - line);
    widening_->read(operands, {start, line}, {depth, count}, widened, depth);
    multiply(widened, depth * float_bytes, line, count);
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
