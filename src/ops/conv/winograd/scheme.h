// The ways to cut a convolution into Winograd tiles, and the sizes that follow from each.

#pragma once

#include <cstdint>

#include "ops/conv/tiling/blocks.h"
#include "ops/conv/weights.h"
#include "ops/conv/winograd/axis.h"
#include "runtime/function_ref.h"

namespace stridewise {

/// The sizes that follow from a scheme. A *row* of tiles runs along the last axis, and steps along
/// it are counted through all the rows.
struct WinogradShape {
  WinogradShape(const ConvProblem& problem, const WinogradScheme& scheme);

  /// In one group. Those of a row's last step may have no outputs.
  int64_t tiles() const { return steps * step_tiles; }

  int64_t lanes;
  int64_t points = 1;
  int64_t outer_points;      ///< Leaving out the last axis.
  int evaluated_points = 0;  ///< Those of an axis that keeps its taps.
  int64_t depth;

  /// The point at infinity stands for a segment's last tap, so there a short segment has no
  /// weights. For 3 taps with stride 2, four outputs then take 9 products in place of 10.
  bool skips_short_segments;

  int64_t products;        ///< For one tile and one filter.
  int64_t packed_weights;  ///< For one filter.
  int64_t panel_width;
  int64_t panels;

  int64_t row_steps;
  int64_t steps;
  int64_t step_tiles;
  int64_t patch_steps;  ///< How many are transformed together, in the first-level cache.
};

/// A tile's first output and how many it has, on each axis. Tiles are numbered step by step.
Block outputs_of_tile(const WinogradScheme& scheme, int64_t tile);

/// The square of how many times more one axis errs than a plain sum does. One point stands for
/// that.
double error_variance(int64_t points, int64_t taps);

/// How many times more an output errs than a plain sum does.
double amplification(const WinogradScheme& scheme);

/// Visits each scheme that keeps within the bound on rounding errors.
void for_each_winograd_scheme(const ConvProblem& problem,
                              FunctionRef<void(const WinogradScheme&)> visit);

}  // namespace stridewise
