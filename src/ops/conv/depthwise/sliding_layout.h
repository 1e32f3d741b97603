// How a sliding convolution is cut up, and what that is likely to cost. None of it depends on the
// thread count.

#pragma once

#include <cstdint>
#include <vector>

#include "kernels/depthwise/sliding.h"
#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/interleaving.h"

namespace stridewise {

/// A task is one block of pixels for one part of the units.
struct SlidingLayout {
  /// For a problem that `applies`.
  SlidingLayout(const ConvProblem& problem, Lanes lanes_hold);

  static bool applies(const ConvProblem& problem, Lanes lanes);

  InputFormat input() const;

  /// The first channel that a unit's kernel loads.
  int64_t first_channel(const ConvProblem& problem, int64_t unit) const;

  double cycles(const ConvProblem& problem) const;

  Lanes lanes;
  const kernels::SlidingKernels& kernels;
  int sliding_axis;
  int line_axis;  ///< Negative if there is none.

  int64_t filters;  ///< In all groups.
  int64_t unit_filters;
  int64_t unit_channels;  ///< How many are read, from the first on.
  int64_t units;
  bool broadcasts;  ///< Whether a vector of filters lies within one group.

  /// Units pay no heed to groups, so these count all the filters as one group's.
  TaskGrid tasks;
  int64_t part_units;

  int64_t tile_spacing;
  Interleaving runs;  ///< Of the taps along the sliding axis.

  /// Whether the kernel can read the input where it lies, if the weights are finite.
  bool suits_reading_in_place;
};

}  // namespace stridewise
