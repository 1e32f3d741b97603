// A convolution as its algorithms see it: the geometry, how both tensors lie in memory, and as few
// axes as can be.

#pragma once

#include <cstdint>

#include "ops/conv/geometry.h"
#include "ops/tensor_spec.h"
#include "runtime/isa.h"

namespace stridewise {

/// A spatial axis, or the batch, which is one whose window has a single tap. Strides count
/// elements.
struct PixelAxis {
  Axis axis;
  int64_t outputs = 1;
  int64_t input_stride = 0;
  int64_t output_stride = 0;
};

struct ConvProblem {
  /// The output is not empty, and each group has at least one channel.
  ConvProblem(const ConvGeometry& geometry, const TensorSpec& x, const TensorSpec& out,
              const Scalar& fill_element);

  int64_t taps() const;
  int64_t pixels() const;

  /// How many products each output sums.
  int64_t depth() const { return channels * taps(); }

  /// Whether the input's channels lie closer together than its pixels.
  bool has_interleaved_input() const;

  int64_t groups;
  int64_t channels;
  int64_t filters;
  int64_t input_channel_stride;
  int64_t output_channel_stride;
  PerAxis<PixelAxis> axes;  ///< At least one, outermost first.
  Scalar fill;
  Isa isa = active_isa();
};

}  // namespace stridewise
