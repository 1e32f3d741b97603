// Comparisons that give bool, and searches for the largest element.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"
#include "stridewise/dtype.h"

namespace stridewise::kernels {

enum class Relation : uint8_t { equal, less, less_or_equal };

/// A row of an operand is contiguous, or else is one element for all. Neither need be aligned.
struct ComparedRows {
  struct Operand {
    const std::byte* data;
    int64_t row_bytes;
    bool is_repeated;
  };

  Operand first;
  Operand second;
  std::byte* result;
  int64_t result_row_bytes;
  int64_t rows;
  int64_t length;
};

using ComparisonKernel = void (*)(const ComparedRows& rows);

/// NaN is more extreme than any number.
struct ExtremeSearch {
  const float* data;
  int64_t lines;
  int64_t length;  ///< Less than 2^31.
  int64_t stride;  ///< Of whichever of the two is not contiguous.
  bool finds_minimum;
  bool prefers_last;
  int32_t* indices;
};

struct CompareKernels {
  template <Isa>
  static const CompareKernels& compiled_for();

  /// Null for a type that has none.
  ComparisonKernel (*comparison)(Relation relation, DType dtype);

  void (*search_along)(const ExtremeSearch& search);   ///< A line's elements are contiguous.
  void (*search_across)(const ExtremeSearch& search);  ///< The lines are.
};

}  // namespace stridewise::kernels
