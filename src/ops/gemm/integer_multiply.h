// The loop over panels, beneath every 8-bit product and every convolution whose lanes are filters.
//
// Sums of integers are exact in any order, so unlike `multiply_chunk` it takes the whole depth at
// once.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/gemm/integer.h"
#include "ops/gemm/integer_panels.h"
#include "runtime/function_ref.h"

namespace stridewise {

/// One panel of the right operand, with the lists that have an entry for each of its columns.
struct WordPanel {
  /// `lines` with this as its right operand.
  kernels::IntegerPanel applied_to(kernels::IntegerPanel lines) const {
    lines.weights = words;
    lines.next_weights = lines.next_weights != nullptr ? lines.next_weights : words;
    lines.bias = bias;
    lines.weight_zero_points = zero_points;
    lines.epilogue = epilogue;
    return lines;
  }

  const std::byte* words;
  const int32_t* bias;
  const int32_t* zero_points;
  kernels::IntegerEpilogue epilogue;
};

struct IntegerProduct {
  kernels::IntegerKernel kernel;
  int64_t columns;
  int64_t panel_width;
  int64_t column_bytes;  ///< Between the results of neighbouring columns.
};

/// `lines` gives the left operand, where its results start, and any weights to prefetch at the end.
/// `open` gives the panel that starts at a column, which it may have to pack first.
inline void multiply_words(const IntegerProduct& product, kernels::IntegerPanel lines,
                           FunctionRef<WordPanel(int64_t column, int64_t columns)> open) {
  const std::byte* const after_last = lines.next_weights;
  for (int64_t column = 0; column < product.columns; column += product.panel_width) {
    lines.length = std::min(product.panel_width, product.columns - column);
    const WordPanel panel = open(column, lines.length);
    const int64_t words = product.panel_width * lines.depth * product.kernel.step_words;
    const bool is_last = column + product.panel_width >= product.columns;
    lines.next_weights = is_last ? after_last : panel.words + words * integer_word_bytes;
    product.kernel.run(panel.applied_to(lines));
    lines.output += product.panel_width * product.column_bytes;
  }
}

}  // namespace stridewise
