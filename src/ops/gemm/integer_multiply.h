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
#include "ops/gemm/skipping.h"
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

using IntegerSkipping = ZeroSkipping<kernels::IntegerPanel>;

struct IntegerProduct {
  kernels::IntegerKernel kernel;
  int64_t columns;
  int64_t panel_width;
  int64_t column_bytes;  ///< Between the results of neighbouring columns.

  /// It needs neighbouring panels, and their lists, to lie end to end.
  IntegerSkipping skipping = {};
  int64_t run_steps = 0;  ///< As in `Skips`.
  std::byte* skipping_scratch = nullptr;
};

/// `lines` gives the left operand, where its results start, and any weights to prefetch at the end.
/// `open` gives the panel that starts at a column, which it may have to pack first.
inline void multiply_words(const IntegerProduct& product, kernels::IntegerPanel lines,
                           FunctionRef<WordPanel(int64_t column, int64_t columns)> open) {
  const std::byte* const after_last = lines.next_weights;
  const bool skips =
      product.skipping.prepare(lines, product.columns, product.run_steps, product.skipping_scratch);
  for (int64_t column = 0; column < product.columns; column += lines.length) {
    const int64_t remaining = product.columns - column;
    const int64_t skipping = skips ? product.skipping.next_columns(remaining) : 0;
    lines.length = skipping > 0 ? skipping : std::min(product.panel_width, remaining);
    const WordPanel panel = open(column, lines.length);
    const int64_t words = lines.length * lines.depth * product.kernel.step_words;
    lines.next_weights =
        lines.length < remaining ? panel.words + words * integer_word_bytes : after_last;
    skipping > 0 ? product.skipping.run(panel.applied_to(lines))
                 : product.kernel.run(panel.applied_to(lines));
    lines.output += lines.length * product.column_bytes;
  }
}

}  // namespace stridewise
