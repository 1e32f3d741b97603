// Tensors whose elements are chosen by their own positions.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

/// Adds an axis of size `depth`, which holds `values[1]` at each index and `values[0]` elsewhere.
/// Indices are truncated to integers, and one that is out of range marks nothing.
Placeholder one_hot(Composer& composer, const Placeholder& indices, int64_t depth,
                    const Placeholder& values, int64_t axis);

/// 1 at the first maximum along the axis, and 0 elsewhere.
Placeholder hardmax(Composer& composer, const Placeholder& x, int64_t axis);

/// Zeros all that lies below a diagonal of each matrix, or above it. Diagonal 1 starts at column 1.
Placeholder keep_triangle(Composer& composer, const Placeholder& x,
                          const OptionalPlaceholder& diagonal, bool keeps_upper);

/// A matrix of zeros with ones on that diagonal.
Placeholder eye(Composer& composer, DType dtype, const Dims& shape, int64_t diagonal);

}  // namespace stridewise
