// Exact conversion between doubles and the codes of every floating-point element type. A double
// holds every value of every other format, so encoding from one rounds only once.

#pragma once

#include <cstdint>

#include "stridewise/dtype.h"

namespace stridewise {

/// What a magnitude beyond the largest finite one becomes, infinity included.
enum class Overflow : uint8_t {
  /// Infinity; NaN in a format that has only that; the largest value in one that has neither.
  natural,
  /// The largest finite value.
  saturate,
};

double decode_float(DType dtype, uint64_t code);

/// Rounds to nearest. Ties go to the even code, except in HiFloat8 and E8M0, where they go away
/// from zero. E8M0 turns zero into its smallest value and negative numbers into NaN. The 4-bit
/// formats have no NaN, and turn it into their largest value.
uint64_t encode_float(DType dtype, double value, Overflow overflow = Overflow::natural);

}  // namespace stridewise
