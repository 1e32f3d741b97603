#pragma once

#include <cstdint>

namespace stridewise::kernels {

/// Evenly spaced rows of an operand.
template <class T>
struct SpacedRows {
  [[gnu::always_inline]] T* operator[](int64_t row) const { return first + row * stride; }

  T* first;
  int64_t stride;
};

}  // namespace stridewise::kernels
