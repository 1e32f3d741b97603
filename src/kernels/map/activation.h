// The activations that a layer can fuse. To add one, give it a kind and a name in
// stridewise/activation.h, and its formulas in activation.cc and derivative.cc.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "stridewise/activation.h"

namespace stridewise::kernels {

struct ActivationKernels {
  template <Isa>
  static const ActivationKernels& compiled_for();

  /// May work in place. An element gets the same bits wherever it lies in the row. Infinities give
  /// what the formulas in `Activation` give, so the products among them turn minus infinity to NaN.
  void (*apply)(const Activation& activation, const float* source, float* destination,
                int64_t count);

  /// The formula as it is written, for float64.
  double (*evaluate)(const Activation& activation, double x);
};

}  // namespace stridewise::kernels
