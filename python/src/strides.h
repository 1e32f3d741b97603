#pragma once

#include <algorithm>
#include <cstdint>

#include "core/fail.h"
#include "stridewise/dims.h"

namespace stridewise::python {

/// NumPy and CuPy count strides in bytes. One that is never taken may be any number.
inline Dims element_strides(const Dims& shape, const Dims& byte_strides, int64_t item_bytes) {
  const bool is_empty = std::ranges::count(shape, 0) > 0;

  Dims strides;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int64_t bytes = byte_strides[axis];
    if (bytes % item_bytes != 0 && shape[axis] > 1 && !is_empty) {
      fail("the stride of axis ", axis, " is ", bytes, " bytes, which is no whole number of ",
           item_bytes, "-byte elements; pass a copy");
    }
    strides.push_back(bytes / item_bytes);
  }
  return strides;
}

}  // namespace stridewise::python
