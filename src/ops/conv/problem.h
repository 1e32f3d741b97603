// A convolution as its algorithms see it: the geometry, how the tensors lie in memory, and as few
// axes as can be.

#pragma once

#include <cstdint>

#include "ops/conv/geometry.h"
#include "ops/conv/plan.h"
#include "ops/gemm/epilogue.h"
#include "runtime/machine.h"

namespace stridewise {

/// How far one step along an axis moves in each tensor, in elements.
struct OperandStrides {
  int64_t input = 0;
  int64_t output = 0;
  int64_t residual = 0;

  bool operator==(const OperandStrides&) const = default;
};

/// A spatial axis, or the batch, which is one whose window has a single tap.
struct PixelAxis {
  Axis axis;
  int64_t outputs = 1;
  OperandStrides strides;
  bool is_causal = false;  ///< As in `ConvGeometry`.
};

/// Runs of `factor` filters that are neighbouring pixels of one output channel, as in a sub-pixel
/// convolution. The factor divides any vector's lanes. Only sums that pass through scratch, with
/// filters along their lanes, can be stored so.
struct PixelShuffle {
  int64_t factor = 1;
  OperandStrides strides = {};  ///< Between those pixels.
};

struct ConvProblem {
  /// The output is not empty. Of `options`, only what the geometry does not cover is read.
  ConvProblem(const ConvGeometry& geometry, const ConvSpecs& specs, DType weight_dtype,
              const ConvOptions& options);

  /// Sets `is_gated`, and gives several images an axis of their own.
  void add_gate();

  int64_t taps() const;
  int64_t pixels() const;

  DType output_dtype() const { return epilogue.output.dtype; }
  bool has_residual() const { return epilogue.residual.has_value(); }

  /// Whether the output is bfloat16 that the kernels themselves may round to.
  bool rounds_output() const {
    return may_round && output_dtype() == DType::bfloat16 && machine.rounds_activations();
  }

  bool sums_in_float32() const {
    return input_dtype == DType::float32 || input_dtype == DType::float16 ||
           input_dtype == DType::bfloat16;
  }

  /// Whether a kernel's lanes may be pixels, for which rows grow to whole tiles.
  bool allows_pixel_lanes() const;

  /// Whether the input's channels lie closer together than its pixels.
  bool has_interleaved_input() const;

  int64_t batch;  ///< If there are several images, they divide the first of `axes`.
  int64_t groups;
  int64_t channels;  ///< At least one.
  int64_t filters;
  OperandStrides channel_strides;
  PixelShuffle shuffle;
  PerAxis<PixelAxis> axes;  ///< At least one, outermost first.

  DType input_dtype;
  Scalar fill;  ///< An element of the input's type.
  int32_t input_zero_point;
  Epilogue epilogue;
  bool is_strict;

  /// Whether float32 operands may be rounded to bfloat16. In a network the input or the output may
  /// then be so already.
  bool may_round;

  /// Whether each channel of each image is first multiplied by a factor of its own, as after a
  /// squeeze-and-excite block. A task then stays within one image.
  bool is_gated = false;

  /// Whether about half of the input is likely to be zero. Only estimates rely on it.
  bool is_rectified = false;

  bool is_in_network = false;  ///< Then another layer has just written the input.

  Machine machine = active_machine();
};

}  // namespace stridewise
