// Many small matrices, such as rotations. A row of one would leave most of a vector idle, so a task
// transposes a *run* of them to `[row][column][matrix]`, and each lane multiplies a pair of its
// own.

#include <algorithm>
#include <utility>

#include "kernels/copy/copy.h"
#include "kernels/gemm/float.h"
#include "kernels/gemm/vector_product.h"
#include "ops/floats.h"
#include "ops/gemm/algorithm.h"
#include "ops/gemm/blocks.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

constexpr int64_t longest_side = 16;

// A run's three operands should fit the first-level cache.
constexpr int64_t run_floats = 4 << 10;

int64_t floats_per_product(const GemmProblem& problem) {
  return (problem.rows + problem.columns) * problem.depth + problem.rows * problem.columns;
}

class TinyPlan final : public GemmPlan {
 public:
  TinyPlan(const GemmProblem& problem, int threads)
      : problem_(problem),
        run_(odd_cache_lines(run_floats / floats_per_product(problem))),
        threads_(threads),
        workers_(threads, floats_per_product(problem) * run_ * float_bytes) {}

  int64_t scratch_bytes() const override { return workers_.bytes(); }

  // Runs lie along the batch's last axis.
  void run(const GemmOperands& operands, std::byte* scratch) const override {
    const int64_t length = problem_.batch.back();
    const int64_t runs = divide_up(length, run_);
    parallel_for(problem_.matrices() / length * runs, threads_, [&](int64_t task, int worker) {
      const int64_t start = task % runs * run_;
      compute(problem_.operands_of(task / runs * length + start, operands),
              std::min(run_, length - start), workers_.share<float>(scratch, worker));
    });
  }

 private:
  void compute(const GemmOperands& operands, int64_t count, float* scratch) const;

  // From an operand to scratch.
  kernels::Box transposition(MatrixSize size, const MatrixLayout& layout, int64_t count) const {
    kernels::Box box;
    box.cell = float_bytes;
    box.rank = 3;
    box.loops[0] = kernels::Loop::of_floats(size.rows, layout.row, size.columns * run_);
    box.loops[1] = kernels::Loop::of_floats(size.columns, layout.column, run_);
    box.loops[2] = kernels::Loop::of_floats(count, layout.batch.back(), 1);
    return box;
  }

  GemmProblem problem_;
  int64_t run_;
  int threads_;
  WorkerScratch workers_;
};

void TinyPlan::compute(const GemmOperands& operands, int64_t count, float* scratch) const {
  const auto copy = kernels::table<kernels::CopyKernels>(problem_.machine.isa).copy;
  const int64_t rows = problem_.rows;
  const int64_t depth = problem_.depth;
  const int64_t columns = problem_.columns;

  float* const a = scratch;
  float* const b = a + rows * depth * run_;
  float* const out = b + depth * columns * run_;
  copy(transposition({rows, depth}, problem_.a, count), operands.a,
       reinterpret_cast<std::byte*>(a));
  copy(transposition({depth, columns}, problem_.b, count), operands.b,
       reinterpret_cast<std::byte*>(b));
  kernels::table<kernels::VectorProductKernels>(problem_.machine.isa)
      .across_matrices({a, b, out, rows, depth, columns, count, run_});

  kernels::Box back = transposition({rows, columns}, problem_.out, count);
  for (int axis = 0; axis < back.rank; ++axis) {
    std::swap(back.loops[axis].source_stride, back.loops[axis].destination_stride);
  }
  copy(back, reinterpret_cast<const std::byte*>(out), operands.out);
}

std::optional<double> tiny_cost(const GemmProblem& problem, const GemmWeights* weights) {
  if (!problem.is_float32() || problem.widens_b() || weights != nullptr || problem.has_epilogue() ||
      problem.batch.empty() || problem.depth == 0 ||
      std::max({problem.rows, problem.depth, problem.columns}) > longest_side) {
    return std::nullopt;
  }
  const int64_t lanes = kernels::table<kernels::GemmKernels>(problem.machine.isa).lanes;
  const int64_t length = problem.batch.back();
  const int64_t products =
      divide_up(length, lanes) * problem.rows * problem.depth * problem.columns;
  const int64_t lines = problem.matrices() / length;

  // Boxes this narrow are transposed only twice as fast as single elements move.
  const Rates& rates = problem.machine.rates;
  return static_cast<double>(lines) *
         (rates.gather_call + static_cast<double>(products) * rates.unaligned_load +
          static_cast<double>(length * floats_per_product(problem)) * rates.scattered_element / 2);
}

std::unique_ptr<GemmPlan> tiny_plan(const GemmProblem& problem, const GemmWeights* /*weights*/,
                                    int threads) {
  return std::make_unique<TinyPlan>(problem, threads);
}

}  // namespace

const GemmAlgorithm tiny_gemm = {"gemm/tiny", "each lane takes a matrix of its own", tiny_cost,
                                 tiny_plan};

}  // namespace stridewise
