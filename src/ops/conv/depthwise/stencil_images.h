// The problems that stencils of any element type take, and how their kernels see them.

#pragma once

#include <cstdint>

#include "kernels/depthwise/stencil.h"
#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "ops/conv/tiling/zero_padding.h"

namespace stridewise {

/// The axes of a problem that has two, or a batch and two. A block is whole rows of one image, and
/// offsets count elements.
struct StencilImages {
  /// Whether it is depthwise, and has a square window of so many taps that overhangs by half at
  /// most.
  static bool suit(const ConvProblem& problem, int64_t taps) {
    if (problem.channels != 1 || problem.filters != 1 || problem.axes.size() < 2 ||
        problem.axes.size() > 3 || !has_only_zero_padding(problem)) {
      return false;
    }
    const StencilImages images(problem);
    return images.batch.axis.kernel == 1 && !images.batch.axis.is_padded() &&
           has_window(images.rows.axis, taps) && has_window(images.columns.axis, taps);
  }

  explicit StencilImages(const ConvProblem& problem)
      : batch(problem.axes.size() > 2 ? problem.axes[0] : PixelAxis{}),
        rows(problem.axes[problem.axes.size() - 2]),
        columns(problem.axes.back()) {}

  kernels::StencilAxis rows_of(const Block& block) const {
    const int axis = block.start.size() - 2;
    return part_of(rows, block.start[axis], block.count[axis]);
  }

  kernels::StencilAxis all_columns() const { return part_of(columns, 0, columns.outputs); }

  /// In the input.
  int64_t image_start(const Block& block) const {
    return batch.axis.position(image_of(block), 0) * batch.strides.input;
  }

  int64_t first_output(const Block& block) const {
    return image_of(block) * batch.strides.output +
           block.start[block.start.size() - 2] * rows.strides.output;
  }

  PixelAxis batch;
  PixelAxis rows;
  PixelAxis columns;

 private:
  static bool has_window(const Axis& axis, int64_t taps) {
    const auto is_slight = [&](int64_t pad) { return pad >= 0 && pad <= taps / 2; };
    return axis.kernel == taps && axis.dilation == 1 && axis.stride <= 2 &&
           is_slight(axis.padding.before) && is_slight(axis.padding.after);
  }

  static int64_t image_of(const Block& block) {
    return block.start.size() > 2 ? block.start[0] : 0;
  }

  static kernels::StencilAxis part_of(const PixelAxis& source, int64_t start, int64_t count) {
    return {.size = source.axis.size,
            .first = source.axis.position(start, 0) - source.axis.padding.before,
            .outputs = count,
            .stride = source.axis.stride,
            .input_step = source.strides.input,
            .result_step = source.strides.output};
  }
};

}  // namespace stridewise
