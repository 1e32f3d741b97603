#pragma once

#include "core/shape.h"
#include "stridewise/view.h"

namespace stridewise {

/// All that a plan knows of a tensor. It can then run on any memory that is laid out this way,
/// given the address of element (0, 0, ...).
struct TensorSpec {
  DType dtype = DType::float32;
  Dims shape;
  Dims strides;

  static TensorSpec of(const View& view) { return {view.dtype(), view.shape(), view.strides()}; }

  static TensorSpec dense(DType dtype, const Dims& shape, Layout layout = Layout::row_major) {
    return {dtype, shape, dense_strides(shape, layout)};
  }

  int rank() const { return shape.size(); }
  /// Zero if the stride is never used. It may then be anything, and must stay out of arithmetic.
  int64_t used_stride(int axis) const {
    return shape[axis] > 1 && element_count(shape) > 0 ? strides[axis] : 0;
  }

  bool operator==(const TensorSpec&) const = default;
};

}  // namespace stridewise
