// Circular functions and their inverses, over rows of float32.

#pragma once

#include "kernels/map/map.h"

namespace stridewise::kernels {

struct TrigonometryKernels {
  template <Isa>
  static const TrigonometryKernels& compiled_for();

  MapKernel sin, cos, tan, asin, acos, atan;
};

}  // namespace stridewise::kernels
