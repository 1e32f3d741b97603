#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

/// A negative index counts from the end.
inline int64_t from_start(int64_t index, int64_t size) {
  return index < 0 ? index + size : index;
}

/// Throws unless it is in range, and counts it from the start.
int64_t checked_index(int64_t index, int axis, int64_t size);

/// int32 or int64, as dense int64.
Placeholder dense_integers(Composer& composer, const Placeholder& list, std::string_view name);

/// The same, with a step that throws if one is out of range. They take turns to index the axes from
/// `first_axis` on, whose sizes are given.
Placeholder checked_indices(Composer& composer, const Placeholder& indices, int first_axis,
                            const Dims& sizes);

/// Lengths from 0 to `most`, one for each of `count` sequences.
Placeholder checked_lengths(Composer& composer, const Placeholder& lengths, int64_t count,
                            int64_t most, std::string_view name);

/// For the operators whose indices have the data's rank, and are no larger on any other axis.
void check_element_indices(const Dims& data, const Dims& indices, int axis);

}  // namespace stridewise
