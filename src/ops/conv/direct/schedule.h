// How a direct convolution is cut up for the registers, the caches and the threads, and what that
// is likely to cost.

#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "kernels/gemm/float.h"
#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "ops/conv/weights.h"

namespace stridewise {

/// The cuts that follow from the problem alone. They fix the order of every sum.
struct DirectTiling {
  DirectTiling(const ConvProblem& problem, Lanes lanes_hold);

  bool is_single_pass() const { return pass_depth == depth; }

  Lanes lanes;
  int64_t lane_count;
  kernels::GemmKernel kernel;

  PanelFormat format;
  int64_t filters;
  int64_t panels;

  int64_t taps;
  int64_t depth;           ///< The steps in a whole sum.
  int64_t chunk_channels;  ///< How many channels are gathered at a time.
  int64_t pass_depth;      ///< How many steps a kernel call adds to each sum.

  bool stores_directly;
};

/// A task is one block of pixels, in one group, for one part of its panels. The cuts here depend on
/// the thread count, and change no result.
struct DirectSchedule {
  BlockGrid grid;
  int64_t part_panels;
  int64_t parts;
  int64_t tasks;
  bool blocks_first;  ///< Whether neighbouring tasks differ in their block or in their filters.
  double cycles;      ///< Until the last thread finishes.
};

DirectSchedule schedule_direct(const ConvProblem& problem, const DirectTiling& tiling, int threads);

}  // namespace stridewise
