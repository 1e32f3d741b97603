#include "ops/gemm/multiply.h"

#include <algorithm>

#include "core/check.h"

namespace stridewise {

FloatSkipping skipping_for(const PackedPanels& weights, const SkippedBlock& block,
                           const Machine& machine) {
  const auto& kernel = kernels::table<kernels::GemmKernels>(machine.isa).skipping;
  if (!FloatSkipping::suits(kernel, block) || !weights.ignore_zeros()) {
    return {};
  }
  return {kernel, block, weights.width(), weights.panel_words(), machine.caches};
}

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
  const int64_t run_steps = a.is_depth_contiguous ? panel.depth : product.run_words;
  const bool skips =
      panel.depth <= product.pass_depth &&
      product.skipping.prepare(panel, product.columns, run_steps, product.skipping_scratch);

  kernels::Sums sums = product.sums;
  for (int64_t column = 0, columns = 0; column < product.columns; column += columns) {
    const int64_t remaining = product.columns - column;
    const int64_t skipping = skips ? product.skipping.next_columns(remaining) : 0;
    columns = skipping > 0 ? skipping : std::min(width, remaining);
    sums.data = product.sums.data + column / width * product.sums_spacing;

    for (int64_t step = first_step; step < end_step; step += product.pass_depth) {
      const int64_t end = std::min(step + product.pass_depth, end_step);
      const void* const next = end < end_step        ? b.locate(column, end)
                               : columns < remaining ? b.locate(column + columns, first_step)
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
      panel.previous = step == 0 ? kernels::Sums{} : sums;
      panel.result = target ? target->place : sums;
      panel.result.panel_stride = target ? width : sums.panel_stride;
      panel.epilogue = target ? target->epilogue : kernels::Epilogue{};
      if (skipping > 0) {
        product.skipping.run(panel);
      } else if (a.has_tiny_numbers || pass.has_tiny_numbers) {
        product.kernel.run_with_subnormals(panel);
      } else {
        product.kernel.run(panel);
      }
      for (int64_t done = 0; delivers && !target && done < columns; done += width) {
        product.output->finish(column + done, std::min(width, columns - done),
                               sums.data + done / width * sums.panel_stride);
      }
    }
  }
}

}  // namespace stridewise
