// Searches rows for the elements that pass a test.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

template <class T>
struct Sides {
  T left;
  T top;
  T right;
  T bottom;
};

/// A box, and a list of boxes with a row for each side.
using Bounds = Sides<float>;
using BoundsLists = Sides<float*>;

struct SelectKernels {
  template <Isa>
  static const SelectKernels& compiled_for();

  int64_t (*count_nonzero)(const uint8_t* bytes, int64_t count);

  /// Writes the position of each byte that is not zero, among the `count` from `first` on.
  void (*list_nonzero)(const uint8_t* bytes, int64_t first, int64_t count, int64_t* positions);

  /// Writes the positions of the numbers above `threshold`, and returns how many there are.
  int64_t (*list_above)(const float* row, int64_t count, float threshold, int32_t* positions);

  /// The same for those that are not at most `bar`, or not at least it, which takes in NaN.
  int64_t (*list_beyond)(const float* row, int64_t count, float bar, bool is_above,
                         int32_t* positions);

  /// Whether the intersection over union of `box` and one of the others is above `threshold`, which
  /// is not negative.
  bool (*overlaps_any)(const Bounds& box, const BoundsLists& others, int64_t count,
                       float threshold);
};

}  // namespace stridewise::kernels
