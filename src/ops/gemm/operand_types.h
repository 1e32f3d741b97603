// Takes staged elements from a tensor's type to the one that a kernel multiplies.
//
//     float16, bfloat16  to  float32        exactly
//     int8, uint8        to  int16          less the zero point
//     int8, uint8        to  each other     128 higher or lower

#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/isa.h"
#include "stridewise/dtype.h"

namespace stridewise {

struct OperandConversion {
  /// Whether the result needs room of its own. If not, source and destination are the same.
  bool widens() const;

  /// The zero point that the converted elements have.
  int32_t remaining_zero_point() const;

  /// Between bytes, it goes on to the end of a vector.
  void apply(const std::byte* source, std::byte* destination, int64_t count, Isa isa) const;

  DType from;
  DType to;
  int32_t zero_point = 0;
};

}  // namespace stridewise
