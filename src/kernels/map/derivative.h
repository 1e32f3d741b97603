// The derivatives of activations, as the kernels of maps.

#pragma once

#include <cstdint>

#include "kernels/map/map.h"

namespace stridewise::kernels {

/// Those that end in `_result` take the function's result in place of `x`.
enum class Curve : uint8_t {
  // These are the kinds of `Activation`, and only they have second derivatives.
  identity,
  clip,
  leaky_relu,
  sigmoid,
  tanh,
  silu,
  hard_sigmoid,
  hard_swish,
  gelu,

  gelu_tanh,
  mish,
  threshold,  ///< x > alpha ? x : a constant
  softplus,   ///< alpha * x > beta ? x : log(1 + exp(alpha * x)) / alpha
  elu,        ///< beta * (x > 0 ? x : alpha * (exp(gamma * x) - 1))
  elu_result,
  sigmoid_result,
  tanh_result,
};

inline constexpr int curve_count = static_cast<int>(Curve::tanh_result) + 1;

/// The inputs are x, dy and perhaps ddx. The result is `dy * f'(x)`, or `ddx * dy * f''(x)`. A
/// derivative of zero hides any gradient, even one that is not finite.
struct DerivativeKernels {
  template <Isa>
  static const DerivativeKernels& compiled_for();

  MapKernel float32[curve_count];
  MapKernel float64[curve_count];
};

}  // namespace stridewise::kernels
