// Takes staged elements from a tensor's type to the one that a kernel multiplies.
//
//     float16, bfloat16  to  float32        exactly
//     float32            to  bfloat16       rounded, where a caller has asked for that
//     int8, uint8        to  int16          less the zero point
//     int8, uint8        to  each other     128 higher or lower

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/map/convert.h"
#include "runtime/isa.h"
#include "stridewise/dtype.h"

namespace stridewise {

struct OperandConversion {
  /// Whether the result needs room of its own. If not, source and destination are the same.
  bool changes_width() const;

  /// The zero point that the converted elements have.
  int32_t remaining_zero_point() const;

  /// Between bytes, it goes on to the end of a vector.
  void apply(const std::byte* source, std::byte* destination, int64_t count, Isa isa) const;

  DType from;
  DType to;
  int32_t zero_point = 0;
};

/// The rounding kernel for this instruction set.
void round_lines(const kernels::RoundedLines& lines, Isa isa);

}  // namespace stridewise
