// Products that leave out the steps at which their input is zero, as half of a layer's or more is
// after a ReLU. The other steps come in their usual order, so with finite weights the sums are
// those of `across_filters`, bit for bit.

#pragma once

#include <cstddef>
#include <cstdint>

namespace stridewise::kernels {

/// What a skipping kernel needs beyond a panel's own fields.
struct Skips {
  std::byte* scratch = nullptr;  ///< As `list_steps` left it.

  /// The depth is runs of so many offsets whose input lies end to end.
  int64_t run_steps = 0;

  /// If the filters span several panels: the words from one's weights to the next's.
  int64_t panel_words = 0;

  /// Whether a tile's lines share their weights, and so skip only the steps at which all are zero.
  bool joins_lines = true;
};

template <class Panel>
struct SkippingKernel {
  /// Notes in `skips.scratch` which steps each line takes, and returns how many there are
  /// in all. It reads only the panel's input.
  int64_t (*list_steps)(const Panel& panel) = nullptr;

  void (*run)(const Panel& panel) = nullptr;
  int64_t (*scratch_bytes)(int64_t lines, int64_t depth, int64_t run_steps) = nullptr;

  /// So many neighbouring lines can be joined.
  int64_t tile_lines = 0;

  /// How many steps, each of which it may skip, follow each of a panel's depth offsets.
  int64_t steps_per_offset = 1;

  /// Fewer have too few sums to hide their latency.
  int64_t least_filters = 0;

  /// In one call. If there are several they must be whole.
  int64_t most_panels = 1;

  /// How much of each panel's weights must stay in the first-level cache.
  int64_t window_bytes = 0;

  /// The share of its steps at which it is as quick as `across_filters`, with joined lines and on
  /// words that hold one.
  double break_even = 0;

  /// Listing the steps takes as long as multiplying by so many filters.
  double listing_filters = 0;

  /// Waiting for each window's weights takes as long as multiplying so many lines.
  double waiting_lines = 0;
};

}  // namespace stridewise::kernels
