// The activations that a layer can fuse. To add one, give it a kind and a name in
// stridewise/activation.h, and its formulas in activation.cc.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "stridewise/activation.h"

namespace stridewise::kernels {

/// `out = dy * f'(x)` or, if there is a `ddx`, `ddx * dy * f''(x)`. A derivative of zero hides any
/// gradient, even one that is not finite.
template <class T>
struct DerivativeRows {
  const T* x;
  const T* dy;
  const T* ddx;
  T* out;
  int64_t count;
};

struct ActivationKernels {
  template <Isa>
  static const ActivationKernels& compiled_for();

  /// May work in place. An element gets the same bits wherever it lies in the row. Infinities give
  /// what the formulas in `Activation` give, so the products among them turn minus infinity to NaN.
  void (*apply)(const Activation& activation, const float* source, float* destination,
                int64_t count);

  /// The formula as it is written, for float64.
  double (*evaluate)(const Activation& activation, double x);

  void (*differentiate)(const Activation& activation, const DerivativeRows<float>& rows);
  void (*differentiate_doubles)(const Activation& activation, const DerivativeRows<double>& rows);
};

}  // namespace stridewise::kernels
