// Arithmetic on shapes and strides.

#pragma once

#include <cstdint>

#include "stridewise/dims.h"
#include "stridewise/dtype.h"
#include "stridewise/tensor.h"

namespace stridewise {

namespace detail {
int64_t count_unusual_shape(const Dims& shape);
}

/// Throws if a size is negative, or if the sizes other than zero multiply to more than 64 bits
/// hold. Strides and partial products of a shape that passes cannot overflow.
inline int64_t element_count(const Dims& shape) {
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size <= 0 || __builtin_mul_overflow(product, size, &product)) [[unlikely]] {
      return detail::count_unusual_shape(shape);
    }
  }
  return product;
}

/// The bytes that a tensor without gaps takes. Throws if that overflows.
int64_t byte_count(const Dims& shape, DType dtype);

/// Replaces a size of -1 with the one that makes `count` elements. Throws if the result cannot.
Dims infer_shape(const Dims& requested, int64_t count);

/// The shape that both broadcast to, by NumPy's rules. Throws if there is none.
Dims broadcast_shape(const Dims& first, const Dims& second);

/// The strides of a tensor without gaps.
Dims dense_strides(const Dims& shape, Layout layout = Layout::row_major);

/// The layout to give an operator's new output: channels-last if the input's channels lie closer
/// together than its pixels and images do. Axes of size 1 have no say, since their strides mean
/// nothing.
Layout layout_like(const Dims& shape, const Dims& strides);

/// The lowest and highest elements that a view with at least one element reaches, counted from its
/// element (0, 0, ...).
struct Reach {
  int64_t lowest = 0;
  int64_t highest = 0;
};

/// Throws if they overflow.
Reach reach_of(const Dims& shape, const Dims& strides);

/// Checks an axis number, and turns one that counts from the end into one from the start.
int normalize_axis(int64_t axis, int rank);

/// Moves `index` on in row-major order. The first follows the last.
inline void advance(Dims& index, const Dims& shape) {
  for (int axis = shape.size() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
    index[axis] = 0;
  }
}

/// Calls `visit(index)` for each index of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Dims& shape, const Visit& visit) {
  Dims index = Dims::repeated(shape.size(), 0);
  for (int64_t remaining = element_count(shape); remaining > 0; --remaining) {
    visit(static_cast<const Dims&>(index));
    advance(index, shape);
  }
}

}  // namespace stridewise
