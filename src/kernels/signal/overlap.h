// Adds up windows that overlap, as a transposed convolution lays them along a row.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// Window `i` of each row starts at *cell* `i` of the result. With cells of 2 and windows of 3:
///
///     a0 a1 a2
///           b0 b1 b2
///     ----- ----- -----
///       0     1     2
struct OverlappingWindows {
  /// The kernel may read so many floats past any window, and write as many past the result.
  static constexpr int64_t slack = 16;

  const float* first;
  int64_t rows;
  int64_t row_stride;
  int64_t windows;  ///< In each row.
  int64_t window_stride;
  int64_t window_floats;

  int64_t cell_floats;
  const float* bias;  ///< One cell, and the slack.

  /// The result holds these cells.
  int64_t first_cell;
  int64_t cells;
  float* result;
};

struct OverlapKernels {
  template <Isa>
  static const OverlapKernels& compiled_for();

  void (*add_windows)(const OverlappingWindows& windows);
};

}  // namespace stridewise::kernels
