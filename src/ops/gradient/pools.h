// The gradients of pooling and resizing.

#pragma once

#include "ops/compose/composer.h"
#include "ops/resample/filter.h"

namespace stridewise {

/// The filter that takes the gradient of a sum's or a copy's output to that of its input. Its
/// windows have no gaps, and never move backwards.
SeparableFilter transposed_filter(const SeparableFilter& forward, const Dims& input_shape);

/// Adds each element of `dy` at its index within its channel of `[N, C, ...]`. An index of -1 is
/// passed over, and any other that is out of range ends the run before anything is written.
Placeholder add_at_maxima(Composer& composer, const Placeholder& dy, const Placeholder& indices,
                          const Dims& input_shape);

}  // namespace stridewise
