// The activations that a convolution can fuse, over a row of float32.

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
};

}  // namespace stridewise::kernels
