// How a direct floating-point convolution is cut up for the registers and the caches, and what that
// is likely to cost.

#pragma once

#include <cstdint>

#include "kernels/gemm/float.h"
#include "ops/conv/problem.h"
#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/schedule.h"
#include "ops/gemm/panels.h"
#include "ops/gemm/skipping.h"

namespace stridewise {

/// What a kernel multiplies.
enum class FloatProducts : uint8_t {
  float32,        ///< To which any other type is widened beforehand.
  widened_pairs,  ///< Two channels of bfloat16, widened in registers.
  dot_pairs,      ///< Two channels of bfloat16, on the processor's own instruction.
  tile_pairs,     ///< 32 channels of bfloat16 for 16 pixels, on AMX.
};

/// What a layer multiplies by its gate, on the way to the kernel.
enum class Gated : uint8_t { nothing, input, weights };

/// The cuts that follow from the problem alone. They fix the order of every sum.
struct DirectTiling {
  /// For bfloat16 products, lanes are filters. A group of a bfloat16 input has an even number of
  /// channels.
  DirectTiling(const ConvProblem& problem, Lanes lanes_hold,
               FloatProducts multiplied = FloatProducts::float32);

  bool is_single_pass() const { return pass_depth == depth; }

  /// Whether such a block may skip its input's zeros.
  bool may_skip(const ConvProblem& problem, int64_t pixels, int64_t filters) const;

  SkippedBlock skipped_block(int64_t pixels, int64_t filters) const {
    return {pixels, filters, pass_depth, taps == 1 ? pass_depth : run_words};
  }

  /// How many channels stay together in the depth.
  int64_t step_channels() const { return word_channels * format.step_words; }

  /// The step of the depth at which a channel starts.
  int64_t step_of(int64_t channel) const {
    return round_up(channel, step_channels()) / word_channels * taps;
  }

  /// Whether blocks that have no border need not be gathered.
  bool reads_in_place(const ConvProblem& problem, const Dims& extents) const;

  /// Whether each pixel of such a block can be rounded from where it lies, without a copy first.
  bool rounds_in_place(const ConvProblem& problem) const;

  /// What the products and the stores alone take.
  double least_cycles(const ConvProblem& problem) const;

  Schedule schedule(const ConvProblem& problem, int threads) const;

  Lanes lanes;
  FloatProducts products;
  Gated gated;
  int64_t lane_count;
  kernels::GemmKernel kernel;
  InputFormat input;
  PanelFormat format;

  int64_t word_channels;  ///< In one step.
  int64_t run_words = 1;  ///< How many neighbouring words the depth has at a time.
  int64_t taps;
  int64_t depth;           ///< The steps in a whole sum.
  int64_t chunk_channels;  ///< How many channels are gathered at a time.
  int64_t pass_depth;      ///< How many steps a kernel call adds to each sum.
};

}  // namespace stridewise
