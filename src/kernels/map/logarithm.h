// Logarithms, and the hyperbolic functions that are built on them or on `exp`, over rows of
// float32.

#pragma once

#include "kernels/map/map.h"

namespace stridewise::kernels {

struct LogarithmKernels {
  template <Isa>
  static const LogarithmKernels& compiled_for();

  MapKernel power;  ///< With the special cases of C's `pow`.
  MapKernel log, log1p, expm1, sinh, cosh, asinh, acosh, atanh;
};

}  // namespace stridewise::kernels
