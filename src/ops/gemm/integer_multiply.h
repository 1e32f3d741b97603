// The loop over panels, beneath every 8-bit product and every convolution whose lanes are filters.
//
// Sums of integers are exact in any order, so unlike `multiply_chunk` it takes the whole depth at
// once.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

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
    lines.short_sums.weights = norms;
    return lines;
  }

  const std::byte* words;
  const int32_t* bias;
  const int32_t* zero_points;
  kernels::IntegerEpilogue epilogue;
  const kernels::WeightNorms* norms = nullptr;
};

using IntegerSkipping = ZeroSkipping<kernels::IntegerPanel>;

/// What a word of bytes takes in `IntegerGemmKernels::short_sums` on a trained network, over what a
/// word of int16 takes in the plain kernel. A zero point's products take two lines' time.
inline double short_sums_share(int64_t lines, int64_t columns, bool has_zero_point) {
  constexpr double with_widening = 1.4;
  return with_widening +
         double{kernels::ShortSums::measuring_filters} / static_cast<double>(columns) +
         (has_zero_point ? 2 / static_cast<double>(lines) : 0);
}

/// The room that a kernel needs for `ShortSums::scratch`, if it measures its input.
inline int64_t measuring_bytes(const kernels::IntegerKernel& kernel, int64_t lines, int64_t steps) {
  return kernel.measures != nullptr ? kernels::ShortSums::scratch_bytes(lines, steps) : 0;
}

struct IntegerProduct {
  kernels::IntegerKernel kernel;
  int64_t columns;
  int64_t panel_width;
  int64_t column_bytes;  ///< Between the results of neighbouring columns.

  /// Neighbouring panels, and their lists, lie end to end.
  IntegerSkipping skipping = {};
  int64_t run_steps = 0;  ///< As in `Skips`.
  std::byte* skipping_scratch = nullptr;
};

/// `lines` gives the left operand, where its results start, and any weights to prefetch at the end.
/// `open` gives the panel that starts at a column, which it may have to pack first.
/// `on_progress` hears how many columns have their results.
inline void multiply_words(
    const IntegerProduct& product, kernels::IntegerPanel lines,
    FunctionRef<WordPanel(int64_t column, int64_t columns)> open,
    FunctionRef<void(int64_t columns)> on_progress = [](int64_t) {}) {
  const std::byte* const after_last = lines.next_weights;
  const kernels::ShortSumMeasures* const measures = product.kernel.measures;
  const bool skips =
      product.skipping.scratch_bytes() > 0 &&
      product.skipping.prepare(
          lines, product.columns, product.run_steps, product.skipping_scratch,
          measures != nullptr
              ? measures->share_of_time(open(0, product.panel_width).applied_to(lines))
              : 1);

  bool is_measured = measures == nullptr;
  for (int64_t column = 0; column < product.columns; column += lines.length) {
    const int64_t remaining = product.columns - column;
    const int64_t skipping = skips ? product.skipping.next_columns(remaining) : 0;
    lines.length = skipping > 0 ? skipping : std::min(product.panel_width, remaining);
    const WordPanel panel = open(column, lines.length);
    const int64_t words = lines.length * lines.depth * product.kernel.step_words;
    lines.next_weights =
        lines.length < remaining ? panel.words + words * integer_word_bytes : after_last;
    if (skipping == 0 && !std::exchange(is_measured, true)) {
      measures->input(panel.applied_to(lines));
    }
    skipping > 0 ? product.skipping.run(panel.applied_to(lines))
                 : product.kernel.run(panel.applied_to(lines));
    lines.output += lines.length * product.column_bytes;
    on_progress(column + lines.length);
  }
}

}  // namespace stridewise
