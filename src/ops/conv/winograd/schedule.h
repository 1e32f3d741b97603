// Which tiles a Winograd convolution uses, how they are shared out, and what that is likely to
// cost.

#pragma once

#include <cstdint>
#include <optional>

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
  int64_t outer_points;       ///< Leaving out the last axis.
  int64_t packed_points = 1;  ///< Counting kept taps in place of their axis's points.
  int evaluated_points = 0;   ///< Those of an axis that keeps its taps.
  int64_t depth;
  int64_t panel_width;
  int64_t panels;

  int64_t row_steps;
  int64_t steps;
  int64_t step_tiles;
  int64_t patch_steps;  ///< How many are transformed together, in the first-level cache.
};

/// A tile's first output and how many it has, on each axis. Tiles are numbered step by step.
Block outputs_of_tile(const WinogradScheme& scheme, int64_t tile);

/// How many times more an output errs than a plain sum does.
double amplification(const WinogradScheme& scheme);

/// A task is one panel of one group over one block of steps. The cuts here depend on the thread
/// count, and change no result.
struct WinogradSchedule {
  WinogradScheme scheme;
  int64_t block_steps;
  double cycles;  ///< Until the last thread finishes.
};

/// Visits each scheme that keeps within the bound on rounding errors.
void for_each_winograd_scheme(const ConvProblem& problem,
                              FunctionRef<void(const WinogradScheme&)> visit);

/// Nothing if the scheme would need too much memory.
std::optional<WinogradSchedule> schedule_winograd(const ConvProblem& problem,
                                                  const WinogradScheme& scheme, WeightUse use,
                                                  int threads);

/// The scheme that is cheapest on one thread.
std::optional<WinogradSchedule> choose_winograd(const ConvProblem& problem, WeightUse use);

}  // namespace stridewise
