// Depthwise convolution with a 3x3 window, which is small enough to stay in registers whole.
//
// The window rolls along one axis. Each step loads the three vectors across it and adds them to
// every output that is under way, so nothing else is loaded and no sum leaves its register early.
// Strides and steps count floats.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "stridewise/activation.h"

namespace stridewise::kernels {

/// A window may overhang each end of the input by one element, which counts as zero.
struct StencilAxis {
  static constexpr int taps = 3;

  int64_t size;
  int64_t first;  ///< Where the first output's window starts.
  int64_t outputs;
  int64_t stride;  ///< 1 or 2.

  int64_t input_step;
  int64_t result_step;
};

struct StencilPatch {
  StencilAxis rows;
  StencilAxis columns;

  int64_t channels;
  int64_t input_channel_step;
  int64_t result_channel_step;

  const float* input;    ///< At row 0 and column 0.
  float* result;         ///< At the first output.
  const float* weights;  ///< `[tap][channel]`
  int64_t tap_step;
  const float* bias;
  Activation activation;

  /// As in `Epilogue`. Only across channels, with a clip at most and no `destination`.
  bool rounds;

  bool prefetches;  ///< It pays only for tensors that come from main memory.

  /// If not null, the results are contiguous, and `result` is only where they wait to go here past
  /// the caches.
  float* destination = nullptr;
};

struct StencilKernels {
  template <Isa>
  static const StencilKernels& compiled_for();

  int64_t lanes;
  bool can_stream;  ///< Whether a patch may have a `destination`.

  /// Lanes are adjacent channels, of which there must be enough to fill them.
  void (*across_channels)(const StencilPatch& patch);

  /// Lanes are adjacent columns, of which there must be more.
  void (*across_pixels)(const StencilPatch& patch);
};

}  // namespace stridewise::kernels
