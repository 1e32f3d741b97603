#include "ops/gemm/skipping.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "kernels/gemm/float.h"
#include "kernels/gemm/integer.h"
#include "runtime/memory.h"

namespace stridewise {
namespace {

// Below these, starting and finishing a tile outweigh its steps, and the sample is much of the
// block.
constexpr int64_t least_skipping_depth = 32;
constexpr int64_t least_skipping_lines = 16;
constexpr int64_t sample_lines = 4;

// More would crowd the first-level cache, so they go together only to leave no stragglers.
constexpr int64_t usual_panels = 4;

// The largest share of its steps that a line may need, for skipping to pay.
template <class Kernel>
double break_even(const Kernel& kernel, int64_t columns) {
  return kernel.break_even - kernel.listing_filters / static_cast<double>(columns);
}

// What a step takes if a tile's lines are not joined, over what it takes if they are. Each then
// loads a vector for every product, and its input besides, which weighs more among fewer filters.
double unjoined_cost(int64_t columns_at_once) {
  return 1.1 + 22 / static_cast<double>(columns_at_once);
}

}  // namespace

template <class Panel>
ZeroSkipping<Panel>::ZeroSkipping(const Kernel& kernel, const SkippedBlock& block, int64_t width,
                                  int64_t panel_words, const CacheSizes& caches)
    : width_(width), panel_words_(panel_words) {
  if (suits(kernel, block)) {
    kernel_ = &kernel;
    most_panels_ =
        std::clamp<int64_t>(caches.first * 3 / 4 / kernel.window_bytes, 1, kernel.most_panels);
    scratch_bytes_ =
        round_up(kernel.scratch_bytes(block.lines, block.depth, block.run_steps), cache_line_bytes);
  }
}

template <class Panel>
bool ZeroSkipping<Panel>::suits(const Kernel& kernel, const SkippedBlock& block) {
  return kernel.run != nullptr && block.lines >= least_skipping_lines &&
         block.columns >= kernel.least_filters &&
         block.run_steps * kernel.steps_per_offset >= least_skipping_depth;
}

template <class Panel>
int64_t ZeroSkipping<Panel>::column_granule(const Kernel& kernel, int64_t width) {
  return width * std::min(kernel.most_panels, usual_panels);
}

template <class Panel>
double ZeroSkipping<Panel>::share_when_rectified(const Kernel& kernel, int64_t columns) {
  const double needed = 1 - std::ldexp(1.0, -static_cast<int>(kernel.tile_lines));
  return std::min(needed / break_even(kernel, columns), 1.0);
}

template <class Panel>
bool ZeroSkipping<Panel>::prepare(Panel& panel, int64_t columns, int64_t run_steps,
                                  std::byte* scratch, double dense_share) const {
  if (kernel_ == nullptr || !suits(*kernel_, {panel.lines, columns, panel.depth, run_steps})) {
    return false;
  }
  panel.skips = {.scratch = scratch, .run_steps = run_steps, .panel_words = panel_words_};

  // A few lines stand for all, so that an input without zeros pays next to nothing.
  Panel sample = panel;
  sample.line_offsets += panel.lines / 2;
  sample.lines = sample_lines;
  const auto share_needed = [&](bool joins_lines) {
    sample.skips.joins_lines = joins_lines;
    return static_cast<double>(kernel_->list_steps(sample)) /
           static_cast<double>(sample_lines * panel.depth * kernel_->steps_per_offset);
  };
  const double waiting = kernel_->waiting_lines / static_cast<double>(panel.lines);
  const double most_needed = (break_even(*kernel_, columns) - waiting) * dense_share;

  double needed = share_needed(false);
  if (kernel_->tile_lines > 1 && needed <= most_needed) {
    const double unjoined = needed * unjoined_cost(std::min(columns, most_panels_ * width_));
    const double joined = share_needed(true);
    panel.skips.joins_lines = joined <= unjoined;
    needed = std::min(joined, unjoined);
  }
  if (needed > most_needed) {
    return false;
  }
  kernel_->list_steps(panel);
  return true;
}

template <class Panel>
int64_t ZeroSkipping<Panel>::next_columns(int64_t remaining) const {
  const int64_t whole = remaining / width_;
  const int64_t panels = whole <= most_panels_ ? whole : std::min(most_panels_, usual_panels);
  const int64_t columns = whole > 0 ? panels * width_ : remaining;
  return columns >= kernel_->least_filters ? columns : 0;
}

template class ZeroSkipping<kernels::GemmPanel>;
template class ZeroSkipping<kernels::IntegerPanel>;

}  // namespace stridewise
