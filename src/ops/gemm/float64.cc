// Products of float64 matrices, in register tiles.
//
// A task takes a block of the result through the depth a pass at a time. It reads `a` and writes
// the result where they lie if their rows are contiguous, and through scratch if not.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "core/arithmetic.h"
#include "ops/gemm/algorithm.h"
#include "ops/gemm/blocks.h"
#include "ops/gemm/double_panels.h"
#include "ops/gemm/epilogue.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

struct ConstantDoubles : DoublePanels {
  ConstantDoubles(const GemmWeights& source, const Format& format)
      : DoublePanels(source.by_column().read(), source.bias, format) {}
};

// A square of sums fills half of the second-level cache.
GemmGrid double_grid(const GemmProblem& problem, int64_t width, int threads) {
  const auto most =
      static_cast<int64_t>(std::sqrt(problem.machine.caches.second / 2 / double_bytes));
  const int64_t rows = kernels::table<kernels::DoubleKernels>(problem.machine.isa).tile_lines;
  return {problem, {rows, width}, {most, most}, threads};
}

class DoubleGemmPlan final : public GemmPlan {
 public:
  DoubleGemmPlan(const GemmProblem& problem, const GemmWeights* weights, int threads);

  int64_t scratch_bytes() const override { return workers_.bytes(); }

  void run(const GemmOperands& operands, std::byte* scratch) const override {
    parallel_for(grid_.tasks(), grid_.threads(), [&](int64_t task, int worker) {
      compute(grid_.block(task, operands), workers_.share(scratch, worker));
    });
  }

 private:
  void compute(const GemmBlock& block, std::byte* scratch) const;
  void find_weights(const GemmBlock& block, int64_t step, int64_t column, std::byte* scratch,
                    kernels::DoublePanel& panel) const;
  void finish(const GemmBlock& block, std::byte* scratch) const;

  GemmProblem problem_;
  const kernels::DoubleKernels& kernels_;
  int64_t width_;
  int64_t pass_;
  GemmGrid grid_;
  std::shared_ptr<const DoublePanels> constant_;
  std::vector<double> no_bias_;
  bool stages_a_;
  bool stages_sums_;

  // As the kernel sees them.
  MatrixLayout a_;
  MatrixLayout sums_;
  OffsetTable line_offsets_;
  OffsetTable depth_offsets_;
  OffsetTable sum_offsets_;

  // A worker's scratch holds a pass of one panel, and then these.
  int64_t a_start_;
  int64_t sums_start_;
  int64_t residual_start_;
  WorkerScratch workers_;
};

DoubleGemmPlan::DoubleGemmPlan(const GemmProblem& problem, const GemmWeights* weights, int threads)
    : problem_(problem),
      kernels_(kernels::table<kernels::DoubleKernels>(problem.machine.isa)),
      width_(double_panel_width(problem.columns, problem.machine.isa)),
      pass_(double_pass_depth(problem.depth, width_, problem.machine)),
      grid_(double_grid(problem, width_, threads)),
      constant_(weights != nullptr ? weights->packed<ConstantDoubles>({1, width_}) : nullptr),
      no_bias_(width_),
      stages_a_(std::abs(problem.a.column) > 1 && problem.columns > width_),
      stages_sums_((problem.out.column != 1 && problem.columns > 1) || problem.has_epilogue()) {
  const auto [rows, columns] = grid_.block_size();
  a_ = stages_a_ ? MatrixLayout{DType::float64, {}, pass_, 1} : problem.a;
  sums_ = stages_sums_ ? MatrixLayout{DType::float64, {}, columns, 1} : problem.out;
  line_offsets_ = even_offsets(std::min(rows, problem.rows), a_.row);
  depth_offsets_ = even_offsets(pass_, a_.column);
  sum_offsets_ = even_offsets(std::min(rows, problem.rows), sums_.row);

  const int64_t block_bytes = rows * columns * double_bytes;
  a_start_ = pass_ * width_ * double_bytes;
  sums_start_ =
      a_start_ + (stages_a_ ? round_up(rows * pass_ * double_bytes, cache_line_bytes) : 0);
  residual_start_ = sums_start_ + (stages_sums_ ? block_bytes : 0);
  workers_ = {grid_.threads(), residual_start_ + (problem.residual ? block_bytes : 0)};
}

void DoubleGemmPlan::compute(const GemmBlock& block, std::byte* scratch) const {
  auto* const sums =
      reinterpret_cast<double*>(stages_sums_ ? scratch + sums_start_ : block.operands.out);

  for (int64_t step = 0; step < problem_.depth; step += pass_) {
    const int64_t depth = std::min(pass_, problem_.depth - step);
    const std::byte* a = block.operands.a + problem_.a.offset(0, step) * double_bytes;
    if (stages_a_) {
      copy_matrix({block.size.rows, depth}, problem_.a, a, a_, scratch + a_start_,
                  problem_.machine.isa);
      a = scratch + a_start_;
    }

    for (int64_t column = 0; column < block.size.columns; column += width_) {
      const double* const bias =
          constant_ ? constant_->bias(0, block.first_column + column) : no_bias_.data();
      kernels::DoublePanel panel = {.input = reinterpret_cast<const double*>(a),
                                    .line_offsets = line_offsets_.data(),
                                    .lines = block.size.rows,
                                    .depth_offsets = depth_offsets_.data(),
                                    .depth = depth,
                                    .weights = nullptr,
                                    .weight_step = width_,
                                    .columns = std::min(width_, block.size.columns - column),
                                    .bias = step == 0 ? bias : nullptr,
                                    .sums = sums + column,
                                    .sum_offsets = sum_offsets_.data()};
      find_weights(block, step, column, scratch, panel);
      kernels_.across_columns(panel);
    }
  }

  if (stages_sums_) {
    finish(block, scratch);
  }
}

void DoubleGemmPlan::find_weights(const GemmBlock& block, int64_t step, int64_t column,
                                  std::byte* scratch, kernels::DoublePanel& panel) const {
  if (constant_) {
    panel.weights = constant_->weights(0, block.first_column + column) + step * width_;
    return;
  }

  // Packing does not pay for a panel that only one tile reads.
  const MatrixLayout& b = problem_.b;
  const std::byte* const first = block.operands.b + b.offset(step, column) * double_bytes;
  const bool fills_vectors = panel.columns % kernels_.lanes == 0;
  if (b.column == 1 && fills_vectors && panel.lines <= kernels_.tile_lines) {
    panel.weights = reinterpret_cast<const double*>(first);
    panel.weight_step = b.row;
    return;
  }

  // Stale bytes in the spare lanes could be slow subnormals.
  if (!fills_vectors) {
    std::fill_n(reinterpret_cast<double*>(scratch), panel.depth * width_, 0);
  }
  copy_matrix({panel.depth, panel.columns}, b, first, {DType::float64, {}, width_, 1}, scratch,
              problem_.machine.isa);
  panel.weights = reinterpret_cast<const double*>(scratch);
}

void DoubleGemmPlan::finish(const GemmBlock& block, std::byte* scratch) const {
  const Isa isa = problem_.machine.isa;
  Epilogue epilogue = {.activation = problem_.activation};
  if (problem_.residual) {
    epilogue.residual = {DType::float64};
    copy_matrix(block.size, *problem_.residual, block.operands.residual, sums_,
                scratch + residual_start_, isa);
  }
  epilogue.apply(reinterpret_cast<double*>(scratch + sums_start_), scratch + residual_start_,
                 sums_.offset(block.size.rows - 1, block.size.columns), isa);
  copy_matrix(block.size, sums_, scratch + sums_start_, problem_.out, block.operands.out, isa);
}

std::optional<double> double_gemm_cost(const GemmProblem& problem, const GemmWeights* /*weights*/) {
  if (problem.a.dtype != DType::float64 || problem.depth == 0) {
    return std::nullopt;
  }
  const Rates& rates = problem.machine.rates;
  const auto depth = static_cast<double>(problem.depth);
  const double products = static_cast<double>(problem.rows) * depth *
                          double_step_cycles(problem.columns, problem.machine);
  const double fetches = static_cast<double>((problem.rows + problem.columns) * double_bytes) *
                         depth * rates.fetched_byte;
  return static_cast<double>(problem.matrices()) * (products + fetches);
}

std::unique_ptr<GemmPlan> double_gemm_plan(const GemmProblem& problem, const GemmWeights* weights,
                                           int threads) {
  return std::make_unique<DoubleGemmPlan>(problem, weights, threads);
}

}  // namespace

const GemmAlgorithm float64_gemm = {"gemm/float64", "the operands are float64", double_gemm_cost,
                                    double_gemm_plan};

}  // namespace stridewise
