#pragma once

#include <vector>

#include "stridewise/export.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

/// A new tensor with the elements of `x`, in the given layout and on the same device.
STRIDEWISE_API Tensor copy(const View& x, Layout layout = Layout::row_major);

/// The same on `device`. A copy between the CPU and a GPU has ended when the call returns.
STRIDEWISE_API Tensor copy_to(Device device, const View& x, Layout layout = Layout::row_major);

/// Copies `x` into `out`, which has the same shape and type and overlaps neither itself nor `x`.
/// One may be on the CPU and the other on a GPU.
STRIDEWISE_API void copy_into(const MutableView& out, const View& x);

/// A row-major copy as a floating-point type, or as an integer type of 8 to 32 bits. Values
/// round to nearest, with ties to even. In an integer type they saturate, and NaN becomes 0.
STRIDEWISE_API Tensor convert(const View& x, DType dtype);

/// The elements of `x` in row-major order. `T` must be their type.
template <Element T>
std::vector<T> to_vector(const View& x) {
  static_assert(!std::is_same_v<T, bool>, "std::vector<bool> holds no array; use copy instead");
  std::vector<T> elements(x.size());
  copy_into(MutableView(elements, x.shape()), x);
  return elements;
}

}  // namespace stridewise
