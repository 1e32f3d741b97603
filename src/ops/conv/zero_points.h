// Lets the algorithms assume that integer padding stands for zero.
//
// Padding that holds `p`, where the input's zero point is `x0`, is the same as a zero point of `p`
// and another bias:
//
//     sum (x - x0)(w - w0)  =  sum (x - p)(w - w0)  +  (p - x0) sum (w - w0).
//
// The last sum runs over a whole filter, so it also covers the taps that a transposed convolution
// never visits because they fall between its inputs.

#pragma once

#include <cstdint>
#include <optional>

#include "ops/weight_tensor.h"
#include "stridewise/conv.h"

namespace stridewise {

/// The zero point that the algorithms take off the input, and pad it with.
inline int32_t effective_zero_point(const Quantization& quantization) {
  return quantization.x_padding.value_or(quantization.x_zero_point);
}

/// The bias that goes with it. `w` is a forward convolution's, and has passed its checks.
std::optional<View> effective_bias(const WeightTensor& w, const std::optional<View>& bias,
                                   const Quantization& quantization);

/// Of the weights of one output channel.
int32_t filter_zero_point(const Quantization& quantization, int64_t filter);

}  // namespace stridewise
