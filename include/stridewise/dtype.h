#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "stridewise/export.h"

namespace stridewise {

/// The type of a tensor's elements. The 4-bit types are packed two to a byte, low half first.
enum class DType : uint8_t {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  hifloat8,
  float8_e5m2,
  float8_e4m3fn,
  float8_e8m0,
  float4_e2m1,
  float4_e1m2,
  int4,
  uint4,
};

/// The size of one element: 4, 8, 16, 32 or 64.
STRIDEWISE_API int element_bits(DType dtype);

/// The enumerator's name, except that `boolean` is "bool".
STRIDEWISE_API std::string_view to_string(DType dtype);

/// The inverse of `to_string`. Throws for an unknown name, listing the known ones.
STRIDEWISE_API DType parse_dtype(std::string_view name);

/// A C++ type that can be a tensor's element.
template <class T>
concept Element = std::is_arithmetic_v<T> && sizeof(T) <= 8;

/// The element type that stores a `T`.
template <Element T>
constexpr DType dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else if constexpr (sizeof(T) == 1) {
    return is_signed ? DType::int8 : DType::uint8;
  } else if constexpr (sizeof(T) == 2) {
    return is_signed ? DType::int16 : DType::uint16;
  } else if constexpr (sizeof(T) == 4) {
    return is_signed ? DType::int32 : DType::uint32;
  } else {
    return is_signed ? DType::int64 : DType::uint64;
  }
}

}  // namespace stridewise
