// The general product of float32 or 16-bit floats.
//
// A task takes its block of the output through *passes* along the depth. In each, the block's rows
// of `a` stay in the second-level cache, and the panels of `b` go by one at a time. A `b` that is
// not constant is packed a panel at a time too, just before the kernel reads it.

#include <algorithm>
#include <vector>

#include "core/dtype.h"
#include "kernels/gemm/float.h"
#include "kernels/map/activation.h"
#include "kernels/map/convert.h"
#include "ops/floats.h"
#include "ops/gemm/algorithm.h"
#include "ops/gemm/blocks.h"
#include "ops/gemm/panels.h"
#include "runtime/caches.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

// Long enough that reloading the sums is a small part of a pass, and short enough that rounding
// errors grow with the number of passes rather than of products.
constexpr int64_t longest_pass = 384;

constexpr int64_t tile_rows = 6;
constexpr int64_t most_block_rows = 768;

struct PackedColumns : PackedPanels {
  PackedColumns(const GemmWeights& source, const PanelFormat& format)
      : PackedPanels(source.b.permute({1, 0}), source.bias, format) {}
};

MatrixLayout rows_of_length(int64_t length, DType dtype = DType::float32) {
  return {.dtype = dtype, .row = length, .column = 1};
}

class BlockedPlan final : public GemmPlan {
 public:
  BlockedPlan(const GemmProblem& problem, const GemmWeights* weights, int threads);

  int64_t scratch_bytes() const override { return workers_.bytes(); }

  void run(const GemmOperands& operands, std::byte* scratch) const override {
    parallel_for(grid_.tasks(), grid_.threads(), [&](int64_t task, int worker) {
      compute(grid_.block(task, operands), workers_.share<float>(scratch, worker));
    });
  }

 private:
  MatrixSize block_limit(bool packs) const;
  bool stores_directly(const GemmOperands& operands) const;

  void compute(const GemmBlock& block, float* scratch) const;
  void gather(MatrixSize size, const MatrixLayout& from, const std::byte* source, int64_t pitch,
              float* destination, float* scratch) const;
  void finish(const GemmBlock& block, int64_t column, int64_t columns, float* sums,
              float* scratch) const;

  GemmProblem problem_;
  const kernels::GemmKernels& kernels_;
  int64_t width_;
  int64_t pass_depth_;
  GemmGrid grid_;
  std::shared_ptr<const PackedPanels> weights_;

  // Each panel of a block has sums of its own if there are several passes.
  int64_t sums_spacing_;
  int64_t gathered_pitch_;
  std::vector<int64_t> steps_;
  std::vector<int64_t> a_rows_;
  std::vector<int64_t> gathered_rows_;
  std::vector<int64_t> sum_rows_;
  std::vector<int64_t> out_rows_;
  std::vector<float> no_bias_;

  // A worker's scratch holds the sums, a panel of `b`, the rows of `a`, and 16-bit floats in
  // transit.
  int64_t panel_start_;
  int64_t rows_start_;
  int64_t halves_start_;
  WorkerScratch workers_;
};

BlockedPlan::BlockedPlan(const GemmProblem& problem, const GemmWeights* weights, int threads)
    : problem_(problem),
      kernels_(kernels::table<kernels::GemmKernels>(problem.isa)),
      width_(
          even_panel_width(problem.columns, kernels_.lanes, kernels_.across_filters.max_filters)),
      pass_depth_(even_piece(problem.depth, longest_pass)),
      grid_(problem, {tile_rows, width_}, block_limit(weights == nullptr), threads),
      weights_(weights != nullptr
                   ? weights->packed<PackedColumns>({.width = width_, .granule = kernels_.lanes})
                   : nullptr),
      gathered_pitch_(odd_cache_lines(pass_depth_)),
      steps_(even_offsets(pass_depth_, 1)),
      no_bias_(width_) {
  const auto [padded_rows, columns] = grid_.block_size();
  const int64_t rows = std::min(padded_rows, problem.rows);
  a_rows_ = even_offsets(rows, problem.a.row);
  gathered_rows_ = even_offsets(rows, gathered_pitch_);
  sum_rows_ = even_offsets(rows, width_);
  out_rows_ = even_offsets(rows, problem.out.row);

  const int64_t panel_sums = round_up(rows * width_, floats_per_cache_line);
  const int64_t panel_floats =
      round_up(std::max(pass_depth_, rows) * width_, floats_per_cache_line);
  sums_spacing_ = pass_depth_ < problem.depth ? panel_sums : 0;
  panel_start_ = (columns / width_ - 1) * sums_spacing_ + panel_sums;
  rows_start_ = panel_start_ + panel_floats;
  halves_start_ = rows_start_ + rows * gathered_pitch_;
  const int64_t halves = problem.is_float32() ? 0 : std::max(panel_floats, rows * gathered_pitch_);
  workers_ = {grid_.threads(), halves_start_ * float_bytes + halves * 2};
}

// The rows of a pass take half of the cache, and the sums between passes a quarter. Every block
// that packs `b` does so again, which costs more than its rows spilling to a quick shared cache.
MatrixSize BlockedPlan::block_limit(bool packs) const {
  const int64_t cached_floats =
      cache_sizes().second / float_bytes * (packs && !has_slow_shared_cache() ? 3 : 1);
  const int64_t rows = std::min({cached_floats / 2 / pass_depth_, most_block_rows, problem_.rows});
  return {round_up(rows, tile_rows),
          pass_depth_ < problem_.depth ? cached_floats / 4 / rows : problem_.columns + width_};
}

bool BlockedPlan::stores_directly(const GemmOperands& operands) const {
  const auto is_like_out = [&](const MatrixLayout& layout, const std::byte* first) {
    return (layout.column == 1 || problem_.columns == 1) && layout.row == problem_.out.row &&
           is_float_aligned(first);
  };
  return problem_.is_float32() && is_like_out(problem_.out, operands.out) &&
         (!problem_.residual || is_like_out(*problem_.residual, operands.residual));
}

void BlockedPlan::compute(const GemmBlock& block, float* scratch) const {
  const GemmOperands& operands = block.operands;
  const int64_t bytes = element_bytes(problem_.a.dtype);
  const bool reads_in_place = problem_.is_float32() && is_float_aligned(operands.a) &&
                              (problem_.a.column == 1 || problem_.depth == 1);
  const bool is_direct = stores_directly(operands);

  kernels::GemmPanel panel = {.input = scratch + rows_start_,
                              .line_offsets = (reads_in_place ? a_rows_ : gathered_rows_).data(),
                              .lines = block.size.rows,
                              .line_pixels = 1,
                              .depth_offsets = steps_.data(),
                              .depth = 0,
                              .is_depth_contiguous = true,
                              .weights = scratch + panel_start_,
                              .filters = 0,
                              .next_weights = scratch + panel_start_,
                              .bias = no_bias_.data(),
                              .previous = {},
                              .result = {}};

  for (int64_t step = 0; step < problem_.depth; step += pass_depth_) {
    panel.depth = std::min(pass_depth_, problem_.depth - step);
    const int64_t next_step = (step + panel.depth) % problem_.depth;
    const std::byte* const a = operands.a + problem_.a.offset(0, step) * bytes;
    if (reads_in_place) {
      panel.input = reinterpret_cast<const float*>(a);
    } else {
      gather({panel.lines, panel.depth}, problem_.a, a, gathered_pitch_, scratch + rows_start_,
             scratch);
    }

    float* sums = scratch;
    for (int64_t column = 0; column < block.size.columns; column += width_, sums += sums_spacing_) {
      panel.filters = std::min(width_, block.size.columns - column);
      if (weights_) {
        const int64_t first = block.first_column + column;
        panel.weights = weights_->weights(0, first, step);
        panel.bias = weights_->bias(0, first);
        panel.next_weights = column + width_ < block.size.columns
                                 ? weights_->weights(0, first + width_, step)
                                 : weights_->weights(0, block.first_column, next_step);
      } else {
        gather({panel.depth, panel.filters}, problem_.b,
               operands.b + problem_.b.offset(step, column) * bytes,
               round_up(panel.filters, kernels_.lanes), scratch + panel_start_, scratch);
      }

      panel.previous = {step == 0 ? nullptr : sums, sum_rows_.data(), 1};
      panel.result = {sums, sum_rows_.data(), 1};
      if (next_step == 0 && is_direct) {
        panel.result = {reinterpret_cast<float*>(operands.out) + column, out_rows_.data(), 1};
        panel.epilogue = kernels::Epilogue{reinterpret_cast<const float*>(operands.residual),
                                           problem_.activation}
                             .moved_by(column);
      }
      kernels_.across_filters.run(panel);
      if (next_step == 0 && !is_direct) {
        finish(block, column, panel.filters, sums, scratch);
      }
    }
  }
}

// Brings a matrix to float32 rows of `pitch`.
void BlockedPlan::gather(MatrixSize size, const MatrixLayout& from, const std::byte* source,
                         int64_t pitch, float* destination, float* scratch) const {
  auto* const copied =
      reinterpret_cast<std::byte*>(problem_.is_float32() ? destination : scratch + halves_start_);

  // The kernel reads whole vectors of a panel, and stale subnormals in them would slow it down.
  if (destination == scratch + panel_start_ && size.columns < pitch) {
    std::fill_n(copied, size.rows * pitch * element_bytes(from.dtype), std::byte{0});
  }
  copy_matrix(size, from, source, rows_of_length(pitch), copied, problem_.isa);
  if (!problem_.is_float32()) {
    kernels::table<kernels::ConvertKernels>(problem_.isa)
        .widen(from.dtype, copied, destination, size.rows * pitch);
  }
}

// The epilogue of one panel, for an output that the kernel cannot write.
void BlockedPlan::finish(const GemmBlock& block, int64_t column, int64_t columns, float* sums,
                         float* scratch) const {
  const auto& convert = kernels::table<kernels::ConvertKernels>(problem_.isa);
  const DType dtype = problem_.out.dtype;
  const MatrixSize size = {block.size.rows, columns};
  const int64_t count = size.rows * width_;

  if (const std::optional<MatrixLayout>& residual = problem_.residual) {
    auto* const copied = reinterpret_cast<std::byte*>(scratch + panel_start_);
    copy_matrix(size, *residual,
                block.operands.residual + residual->offset(0, column) * element_bytes(dtype),
                rows_of_length(width_), copied, problem_.isa);
    convert.accumulate(dtype, copied, sums, count);
  }
  kernels::table<kernels::ActivationKernels>(problem_.isa)
      .apply(problem_.activation, sums, sums, count);

  auto* const results = reinterpret_cast<std::byte*>(sums);
  if (!problem_.is_float32()) {
    convert.narrow(dtype, sums, results, count);
  }
  copy_matrix(size, rows_of_length(width_, dtype), results, problem_.out,
              block.operands.out + problem_.out.offset(0, column) * element_bytes(dtype),
              problem_.isa);
}

std::optional<double> blocked_cost(const GemmProblem& problem, const GemmWeights* weights) {
  constexpr double cycles_per_matrix = 400;
  constexpr double cycles_per_packed_float = 0.4;
  constexpr double cycles_per_fetched_float = 0.3;

  const DType dtype = problem.a.dtype;
  if (!is_floating_point(dtype) || dtype == DType::float64 || problem.depth == 0) {
    return std::nullopt;
  }

  // A tile that is one vector wide is bound by its loads.
  const int64_t lanes = kernels::table<kernels::GemmKernels>(problem.isa).lanes;
  const int64_t vectors = divide_up(problem.columns, lanes);
  const double per_step =
      static_cast<double>(problem.rows) * (vectors == 1 ? 0.85 : 0.53) +
      static_cast<double>(lanes) *
          (weights != nullptr ? cycles_per_fetched_float : cycles_per_packed_float);
  return static_cast<double>(problem.matrices()) *
         (cycles_per_matrix + static_cast<double>(vectors * problem.depth) * per_step);
}

std::unique_ptr<GemmPlan> blocked_plan(const GemmProblem& problem, const GemmWeights* weights,
                                       int threads) {
  return std::make_unique<BlockedPlan>(problem, weights, threads);
}

}  // namespace

const GemmAlgorithm blocked_gemm = {"gemm/blocked", "tiles of the result stay in registers",
                                    blocked_cost, blocked_plan};

}  // namespace stridewise
