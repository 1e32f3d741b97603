// Casts contiguous arrays between the types that C++ has. They need no alignment, and do not
// overlap.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "stridewise/dtype.h"

namespace stridewise::kernels {

using CastKernel = void (*)(const void* source, void* destination, int64_t count);

struct CastKernels {
  template <Isa>
  static const CastKernels& compiled_for();

  /// Null if C++ lacks either type. A floating-point number saturates in an integer type, where NaN
  /// becomes 0, and any byte but 0 is true.
  CastKernel (*find)(DType from, DType to);

  /// From float64 to float32. An inexact result gets the odd one of its two neighbours, which
  /// rounds to a 16-bit float as the original does.
  CastKernel round_to_odd;
};

}  // namespace stridewise::kernels
