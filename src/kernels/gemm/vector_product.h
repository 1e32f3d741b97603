// A vector times a matrix, as a weighted sum of the matrix's rows.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// A row of the matrix, and the vector's element that multiplies it.
struct ScaledRow {
  const float* row;
  float factor;
};

struct VectorProductKernels {
  template <Isa>
  static const VectorProductKernels& compiled_for();

  /// Adds the first `length` elements of `count` rows to `sums`. An element gets the same bits
  /// wherever it lies in the row.
  void (*add_rows)(const ScaledRow* rows, int64_t count, int64_t length, float* sums);
};

}  // namespace stridewise::kernels
