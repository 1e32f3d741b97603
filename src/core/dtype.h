#pragma once

#include <cstdint>

#include "stridewise/dtype.h"

namespace stridewise {

inline constexpr int dtype_count = static_cast<int>(DType::uint4) + 1;

enum class NumberKind : uint8_t { boolean, signed_integer, unsigned_integer, floating_point };

NumberKind number_kind(DType dtype);

inline bool is_floating_point(DType dtype) {
  return number_kind(dtype) == NumberKind::floating_point;
}

inline bool is_quantized(DType dtype) {
  return dtype == DType::int8 || dtype == DType::uint8;
}

/// Whether two elements share a byte.
inline bool is_packed(DType dtype) {
  return element_bits(dtype) == 4;
}

/// For types that are not packed.
inline int64_t element_bytes(DType dtype) {
  return element_bits(dtype) / 8;
}

constexpr bool is_half(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16;
}

/// Whether this is a floating-point type of at least 16 bits.
constexpr bool is_arithmetic_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float32 ||
         dtype == DType::float64;
}

}  // namespace stridewise
