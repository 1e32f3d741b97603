// A window's taps as the sliding kernels take them, for one arrangement of the input in memory.

#pragma once

#include <cstdint>
#include <vector>

#include "ops/conv/depthwise/sliding_layout.h"
#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/zero_padding.h"

namespace stridewise {

class SlidingRuns {
 public:
  /// For the input where it lies. Taps in the padding are left out.
  SlidingRuns(const ConvProblem& problem, const SlidingLayout& layout);

  /// For gathered blocks, which have their padding with them.
  SlidingRuns(const ConvProblem& problem, const SlidingLayout& layout, const InputGather& gather);

  int64_t size() const { return std::ssize(runs_); }

  /// How far the window moves per output along each axis.
  const Dims& steps() const { return steps_; }

  int64_t channel_stride() const { return channel_stride_; }
  const int64_t* unit_offsets() const { return unit_offsets_.data(); }

  /// Writes the runs that meet data in the tile of `panel.outputs` that starts at `start`, and
  /// shortens `panel.lines` to those that have the same runs.
  void select(const Dims& start, kernels::SlidingPanel& panel, kernels::TapRun* selected) const;

 private:
  struct Run {
    kernels::TapRun taps;
    std::array<OutputRange, 4> meets_data;  // For its first tap, along each axis.
    OutputRange next_column;
  };

  template <class Offset, class Range>
  void list_runs(const ConvProblem& problem, const SlidingLayout& layout, int64_t channel_stride,
                 bool pairs_columns, const Offset& offset, const Range& range);

  bool lanes_are_pixels_;
  int sliding_axis_;
  int line_axis_;
  int64_t tile_spacing_;
  int64_t channel_stride_;

  std::vector<Run> runs_;
  std::vector<int64_t> unit_offsets_;
  Dims steps_;
};

}  // namespace stridewise
