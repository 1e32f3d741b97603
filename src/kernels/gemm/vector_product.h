// Products that are too thin or too small for a register tile. Operands that are given as bytes are
// float32 at any alignment.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// A row of the matrix, and the vector's element that multiplies it.
struct ScaledRow {
  const std::byte* row;
  float factor;
};

/// Matrices that lie side by side, as `[row][column][matrix]` with room for `pitch` of them.
struct InterleavedMatrices {
  const float* a;
  const float* b;
  float* out;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  int64_t count;
  int64_t pitch;
};

struct VectorProductKernels {
  template <Isa>
  static const VectorProductKernels& compiled_for();

  /// Adds the first `length` elements of `count` rows to `sums`. An element gets the same bits
  /// wherever it lies in the row.
  void (*add_rows)(const ScaledRow* rows, int64_t count, int64_t length, float* sums);

  /// Multiplies each of `count` rows, which start `stride` bytes apart, by `vector`. A row gets the
  /// same bits wherever it lies among them.
  void (*dot_rows)(const std::byte* rows, int64_t stride, int64_t count, const std::byte* vector,
                   int64_t depth, float* sums);

  void (*across_matrices)(const InterleavedMatrices& matrices);
};

}  // namespace stridewise::kernels
