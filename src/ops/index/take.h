// Takes and puts slabs along one axis, of any element type. A negative index counts from the end.

#pragma once

#include "ops/tensor_spec.h"

namespace stridewise {

/// The axes of `indices` take the place of `axis`.
Dims gathered_shape(const Dims& shape, const TensorSpec& indices, int axis);

/// What one index picks, as a view that lacks `axis`.
View select(const View& x, int axis, int64_t index);

/// Throws before it writes if an index is out of range.
void gather_into(const MutableView& out, const View& x, const View& indices, int axis);

/// The reverse, which writes only the slabs of `x` that are picked. Of equal indices the last wins.
void scatter_into(const MutableView& x, const View& slabs, const View& indices, int axis);

}  // namespace stridewise
