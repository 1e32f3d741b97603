#include "ops/gemm/multiply.h"

#include <algorithm>

#include "core/check.h"

namespace stridewise {

void multiply_chunk(const BlockProduct& product, const LeftOperand& a, const RightOperand& b,
                    int64_t first_step, int64_t end_step) {
  const int64_t width = product.panel_width;
  STRIDEWISE_DCHECK(0 <= first_step && first_step < end_step && end_step <= product.depth);
  STRIDEWISE_DCHECK(a.lines > 0 && width <= product.kernel.max_filters);

  kernels::GemmPanel panel = {.input = a.data,
                              .line_offsets = a.line_offsets,
                              .lines = a.lines,
                              .line_pixels = a.line_pixels,
                              .depth_offsets = a.depth_offsets,
                              .depth = end_step - first_step,
                              .is_depth_contiguous = a.is_depth_contiguous,
                              .run_words = product.run_words};
  const bool skips = panel.depth <= product.pass_depth &&
                     product.skipping.prepare(panel, product.columns, product.skipping_scratch);

  kernels::Sums sums = product.sums;
  for (int64_t column = 0; column < product.columns;
       column += width, sums.data += product.sums_spacing) {
    const int64_t columns = std::min(width, product.columns - column);

    for (int64_t step = first_step; step < end_step; step += product.pass_depth) {
      const int64_t end = std::min(step + product.pass_depth, end_step);
      const void* const next = end < end_step ? b.locate(column, end)
                               : column + width < product.columns
                                   ? b.locate(column + width, first_step)
                               : end == product.depth && product.next_weights != nullptr
                                   ? product.next_weights
                                   : b.locate(0, end % product.depth);
      const bool delivers = end == product.depth && product.output != nullptr;
      const auto target = delivers ? product.output->target(column, columns) : std::nullopt;

      const RightOperand::Pass pass = b.open(column, columns, step, end - step);
      panel.depth_offsets = a.depth_offsets + (step - first_step);
      panel.depth = end - step;
      panel.weights = pass.words;
      panel.filters = columns;
      panel.next_weights = next;
      panel.bias = b.bias(column);
      panel.previous = {step == 0 ? nullptr : sums.data, sums.line_offsets, sums.filter_stride};
      panel.result = target ? target->place : sums;
      panel.epilogue = target ? target->epilogue : kernels::Epilogue{};
      if (skips && columns >= product.skipping.kernel().least_filters) {
        product.skipping.kernel().run(panel);
      } else if (a.has_tiny_numbers || pass.has_tiny_numbers) {
        product.kernel.run_with_subnormals(panel);
      } else {
        product.kernel.run(panel);
      }
      if (delivers && !target) {
        product.output->finish(column, columns, sums.data);
      }
    }
  }
}

}  // namespace stridewise
