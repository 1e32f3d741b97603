// Rotary position embedding of contiguous rows.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// `out = x * cosines + turned * sines`, where a pair (a, b) of `x` turns to (-b, a).
struct RotatedRows {
  struct Operand {
    void* first;
    int64_t stride;  ///< From one row to the next, in elements.
  };

  Operand x;
  Operand cosines;
  Operand sines;
  Operand out;
  int64_t rows;
  int64_t length;       ///< Even.
  bool is_interleaved;  ///< Whether a pair is two neighbours, and not one from each half.
};

struct RotaryKernels {
  template <Isa>
  static const RotaryKernels& compiled_for();

  void (*float32)(const RotatedRows& rows);
  void (*float64)(const RotatedRows& rows);
};

}  // namespace stridewise::kernels
