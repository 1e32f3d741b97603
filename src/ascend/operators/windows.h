// The lists that describe a sliding window. They start at the outermost spatial axis.

#pragma once

#include "core/fail.h"
#include "stridewise/padding.h"

namespace stridewise::ascend::operators {

/// One entry for each axis. A single entry stands for all.
inline Dims per_axis(const Dims& list, int axes, std::string_view name) {
  if (list.size() != 1 && list.size() != axes) {
    fail(name, " must have one entry, or one for each of the ", axes, " spatial axes; got ", list);
  }
  return list.size() == axes ? list : Dims::repeated(axes, list[0]);
}

/// From one number for each axis, or a (before, after) pair for each.
inline Pads window_pads(const Dims& list, int axes) {
  const bool has_pairs = list.size() == 2 * axes;
  const Dims sizes = has_pairs ? list : per_axis(list, axes, "padding");
  if (*std::min_element(sizes.begin(), sizes.end()) < 0) {
    fail("padding must not be negative, got ", list);
  }

  Pads pads;
  for (int axis = 0; axis < axes; ++axis) {
    pads.push_back(has_pairs ? Padding(sizes[2 * axis], sizes[2 * axis + 1]) : sizes[axis]);
  }
  return pads;
}

}  // namespace stridewise::ascend::operators
