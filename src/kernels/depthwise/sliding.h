// Convolution in which a filter reads few channels, so that there is nothing to gain by sharing an
// input among filters. It is shared among neighbouring outputs instead: a few taps stay in
// registers while a line of input vectors slides past, and each vector is loaded once for them all.
//
// A *unit* is the filters that one vector of sums belongs to. Strides and offsets count floats.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/epilogue.h"

namespace stridewise::kernels {

/// Taps of which each reads the same line of inputs one place further on than the last. They are
/// those of a group's first channel, and stand for the same taps of the others.
struct TapRun {
  static constexpr int most_taps = 7;

  int64_t input_offset;
  int32_t first_weight;  ///< Among a filter's.
  int32_t taps;

  /// A bit for each place on the line. An absent one is not read, and adds nothing.
  uint32_t present;

  struct Columns {
    int32_t first;
    int32_t count;
  };

  /// If lanes are pixels, other columns than these add nothing. With a stride of 2, a run may also
  /// stand for the taps one column further on, which have the second range.
  Columns columns[2];
};

/// A tile's worth of outputs along the sliding axis, for several lines and units.
struct SlidingPanel {
  const TapRun* runs;
  int64_t run_count;
  int64_t outputs;

  const float* input;
  int64_t input_step;           ///< From one place to the next.
  const int64_t* unit_offsets;  ///< Where each unit's input starts.
  const int32_t* lane_sources;  ///< `[unit][lane]`: which loaded lane holds its group's channel 0.

  int64_t channels;  ///< In a group, and no more than 32.
  int64_t input_channel_stride;

  const float* weights;  ///< `[unit][channel][tap][filter]`
  int64_t taps;
  int64_t weight_step;  ///< In taps, from one of a run to the next.
  const float* bias;
  int64_t filters;

  float* result;
  int64_t result_step;
  int64_t result_filter_stride;
  Epilogue epilogue;

  /// Where the tile repeats. If lanes are pixels, these are the columns that they run along.
  int64_t lines;
  int64_t input_line_stride;
  int64_t result_line_stride;
};

struct SlidingKernels {
  template <Isa>
  static const SlidingKernels& compiled_for();

  int64_t lanes;
  int64_t most_outputs;
  bool masks_loads;  ///< Whether columns that add nothing are not even read.

  /// Lanes are filters, and each reads the channel in its own lane.
  void (*across_channels)(const SlidingPanel& panel);

  /// Lanes are filters, and one vector of input holds all the channels that they read.
  void (*across_groups)(const SlidingPanel& panel);

  /// The same if each lane finds its channels among the four lanes that it lies in.
  void (*across_small_groups)(const SlidingPanel& panel);

  /// Lanes are filters of one group, so each input is broadcast.
  void (*within_groups)(const SlidingPanel& panel);

  /// Lanes are pixels, with a line stride of 1 in the result and of 1 or 2 in the input. Reads
  /// whole vectors, and a unit is one filter.
  void (*across_pixels)(const SlidingPanel& panel);
};

}  // namespace stridewise::kernels
