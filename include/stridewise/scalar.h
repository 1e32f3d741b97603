#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>

#include "stridewise/dtype.h"
#include "stridewise/export.h"

namespace stridewise {

/// One number of any element type, held exactly: a 64-bit integer never passes through a double,
/// and a NaN keeps its bits for as long as it keeps its type.
class STRIDEWISE_API Scalar {
 public:
  Scalar() = default;

  template <std::integral Integer>
  Scalar(Integer value)
      : dtype_(std::is_signed_v<Integer> ? DType::int64 : DType::uint64),
        code_(static_cast<uint64_t>(+value)) {}

  Scalar(float value) : dtype_(DType::float32), code_(std::bit_cast<uint32_t>(value)) {}
  Scalar(double value) : dtype_(DType::float64), code_(std::bit_cast<uint64_t>(value)) {}

  /// The element of type `dtype` whose bits are `code`.
  static Scalar from_code(DType dtype, uint64_t code);

  DType dtype() const { return dtype_; }

  /// The element's bits, zero-extended.
  uint64_t code() const { return code_; }

  /// This value in another type. A floating-point type rounds once, to nearest. An integer type
  /// or bool must hold the value exactly, or this throws; so does NaN in a type that has none.
  Scalar to(DType dtype) const;

  /// This value as a C++ number, by the rules of `to`.
  template <Element T>
  T as() const {
    const uint64_t code = to(dtype_of<T>()).code();
    if constexpr (std::is_floating_point_v<T>) {
      using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
      return std::bit_cast<T>(static_cast<Bits>(code));
    } else {
      return static_cast<T>(code);
    }
  }

 private:
  DType dtype_ = DType::int64;
  uint64_t code_ = 0;
};

/// The value in decimal, with the fewest digits that read back exactly.
STRIDEWISE_API std::string to_string(const Scalar& scalar);

}  // namespace stridewise
