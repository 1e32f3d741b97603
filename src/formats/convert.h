#pragma once

#include "stridewise/dtype.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise::formats {

/// Whether this is a floating-point type of at least 16 bits.
constexpr bool is_arithmetic_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float32 ||
         dtype == DType::float64;
}

/// A row-major copy of any view as such a type, uint8 or uint16. Values round to nearest. The two
/// integer types are for pixels: they clamp to their range and turn NaN into 0.
Tensor convert(const View& view, DType dtype);

}  // namespace stridewise::formats
