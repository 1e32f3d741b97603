#pragma once

#include "core/fail.h"
#include "stridewise/dtype.h"

namespace stridewise {

/// Throws unless products of float32 may be asked to multiply in this type.
inline void check_precision(DType precision) {
  if (precision != DType::float32 && precision != DType::bfloat16) {
    fail("precision must be float32 or bfloat16, got ", precision);
  }
}

/// Whether a product with such weights may round its operands to bfloat16.
constexpr bool allows_rounding(DType precision, DType weights) {
  return precision == DType::bfloat16 && weights == DType::float32;
}

}  // namespace stridewise
