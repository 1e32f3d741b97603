#include "ops/gemm/skipping.h"

#include "core/arithmetic.h"
#include "runtime/memory.h"

namespace stridewise {
namespace {

// Below these, starting and finishing a tile outweigh its steps, and the sample is much of the
// block.
constexpr int64_t least_skipping_depth = 32;
constexpr int64_t least_skipping_lines = 16;

// The largest share of its steps that a tile may need, for skipping to pay. The kernel is a tenth
// slower than the usual one, and listing the steps takes as long as 12 columns do.
double break_even(int64_t columns) {
  return 0.9 - 12 / static_cast<double>(columns);
}

}  // namespace

ZeroSkipping::ZeroSkipping(const PackedPanels& weights, int64_t lines, int64_t columns,
                           int64_t depth, Isa isa) {
  const kernels::SkippingKernel& kernel = kernels::table<kernels::GemmKernels>(isa).skipping;
  if (kernel.run != nullptr && columns >= kernel.least_filters && depth >= least_skipping_depth &&
      lines >= least_skipping_lines && weights.ignore_zeros()) {
    kernel_ = &kernel;
    const int64_t entries = divide_up(lines, kernel.tile_lines) * (1 + depth);
    scratch_bytes_ =
        round_up(entries * int64_t{sizeof(int32_t)}, cache_line_bytes) + cache_line_bytes;
  }
}

bool ZeroSkipping::prepare(kernels::GemmPanel& panel, int64_t columns, std::byte* scratch) const {
  if (kernel_ == nullptr || !panel.is_depth_contiguous || panel.lines < least_skipping_lines) {
    return false;
  }

  // One tile stands for all, so that an input without zeros pays next to nothing.
  auto* const lists = reinterpret_cast<int32_t*>(scratch);
  kernels::GemmPanel sample = panel;
  sample.line_offsets += panel.lines / 2;
  sample.lines = kernel_->tile_lines;
  if (static_cast<double>(kernel_->list_steps(sample, lists)) >
      break_even(columns) * static_cast<double>(panel.depth)) {
    return false;
  }

  panel.listed_steps = lists;
  panel.mean_listed_steps =
      kernel_->list_steps(panel, lists) / divide_up(panel.lines, kernel_->tile_lines);
  return true;
}

}  // namespace stridewise
