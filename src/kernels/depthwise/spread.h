// A depthwise transposed convolution, one row of outputs at a time.
//
// Along a row, output `o` lies at `p = o + before`. It takes tap `p % stride + m * stride` of input
// `p / stride - m`, for each `m` that gives a tap and an input. Strides and offsets count floats.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

struct SpreadRow {
  /// The rows of inputs that reach this one, each with its row of the weights.
  int64_t sources;
  const float* x;
  int64_t x_step;
  const float* weights;
  int64_t weight_step;

  int64_t inputs;
  int64_t outputs;
  int64_t taps;
  int64_t stride;
  int64_t before;

  const float* bias;
  float* out;
};

/// Pixels whose channels lie side by side. So do those of each tap, and of the bias.
struct SpreadPixels {
  int64_t channels;  ///< At least a vector of them.
  int64_t x_pitch;
  int64_t out_pitch;
};

struct SpreadKernels {
  template <Isa>
  static const SpreadKernels& compiled_for();

  int64_t lanes;

  void (*across_channels)(const SpreadRow& row, const SpreadPixels& pixels);

  /// One channel, with a stride of 2. Before its inputs a row has `taps / 2` zeros, and after them
  /// zeros up to a vector beyond `(outputs + before) / 2`.
  void (*across_pixels)(const SpreadRow& row);
};

}  // namespace stridewise::kernels
