// What a transposed convolution means.
//
// Input `i` and tap `t` meet at position `i * stride + t * dilation`, so taps that agree modulo the
// stride feed the same evenly spaced outputs. Each such set is a phase, and a phase is an ordinary
// convolution of the input with those taps reversed. No zeros are inserted or multiplied.

#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "core/axis.h"
#include "stridewise/conv_transpose.h"

namespace stridewise {

struct TransposedAxis {
  /// The number of phases that have taps. Phase `p` has taps `p`, `p + phases()` and so on.
  int64_t phases() const;

  /// The first output that a phase writes. It may lie past the end.
  int64_t first_output(int64_t phase) const;

  /// Whether just the outputs that would depend on inputs yet to come are cut off. Signal networks
  /// from PyTorch cut them off afterwards.
  bool is_causal(bool is_only_axis) const {
    return before == 0 && (is_only_axis || outputs <= Wide{size} * stride);
  }

  /// The convolution that gives a phase's outputs, of which there must be some.
  Axis phase_axis(int64_t phase) const;

  int64_t size = 0;
  int64_t outputs = 0;
  int64_t before = 0;  ///< Positions cut from the start.
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
};

/// The window alone, for weights and options that have passed `check_conv_weights`.
TransposedAxis transposed_window(const Dims& weight_shape, const ConvTransposeOptions& options,
                                 int spatial_axis);

struct TransposedGeometry {
  TransposedGeometry(const Dims& input_shape, const Dims& weight_shape,
                     const ConvTransposeOptions& options);

  Dims output_shape;
  PerAxis<TransposedAxis> axes;
};

/// The pads that give these spatial sizes. An odd position is cut from the end for `same_upper`,
/// and otherwise from the start. Positions that are added all go at the end.
Pads pads_for_output_size(const Dims& input_shape, const Dims& weight_shape,
                          const ConvTransposeOptions& options, const Dims& spatial_output);

}  // namespace stridewise
