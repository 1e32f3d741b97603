// Finds where the maxima of a pooling lie. Unlike their values, that is not separable.

#pragma once

#include "ops/resample/filter.h"
#include "stridewise/view.h"

namespace stridewise {

/// How the elements of `[N, C, ...]` are numbered.
enum class Numbering : uint8_t {
  row_major,
  column_major,    ///< The spatial axes are taken in reverse order.
  within_channel,  ///< Row-major, from 0 in each channel of each image.
};

/// Writes the number of each window's first maximum, or -1, to integers of the pool's shape.
void locate_maxima(const MutableView& indices, const View& x, const SeparableFilter& windows,
                   Numbering numbering);

}  // namespace stridewise
