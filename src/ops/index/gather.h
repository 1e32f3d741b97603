// Reads a tensor where indices point. A negative index counts from the end, and one that is out of
// range ends the run before anything is written.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

/// Along axis 0, `out[i][j] = x[indices[i][j]][j]`.
Placeholder gather_elements(Composer& composer, const Placeholder& x, const Placeholder& indices,
                            int64_t axis);

/// Each row of `indices` picks a slab of `x`, within the first `batch_axes` that the two share.
Placeholder gather_slabs(Composer& composer, const Placeholder& x, const Placeholder& indices,
                         int64_t batch_axes);

/// The shape of that. Sizes are only copied, but for the last of `indices`.
Dims gathered_slabs_shape(const Dims& x, const Dims& indices, int64_t batch_axes);

/// Reverses the start of each sequence. The two axes are 0 and 1, in either order.
Placeholder reverse_sequences(Composer& composer, const Placeholder& x, const Placeholder& lengths,
                              int64_t batch_axis, int64_t time_axis);

}  // namespace stridewise
