// Lays each window of an image out as a column of a matrix, which is known as im2col.

#pragma once

#include <array>

#include "core/axis.h"
#include "stridewise/view.h"

namespace stridewise {

/// Each list is (height, width). The padding holds zeros.
struct UnfoldOptions {
  Dims kernel;
  Dims strides = {1, 1};
  Dims dilations = {1, 1};
  Pads pads = {0, 0};
};

/// Turns `[N, C, H, W]` into `[N, C * taps, windows]`, with taps and windows in row-major order.
class Unfolding {
 public:
  Unfolding(const Dims& shape, const UnfoldOptions& options);

  const Dims& output_shape() const { return output_shape_; }

  /// `out` has the type of `x`, and overlaps nothing.
  void run(const View& x, const MutableView& out) const;

 private:
  std::array<Axis, 2> axes_;
  Dims split_shape_;  // [N, C, kernel height, kernel width, output height, output width]
  Dims output_shape_;
};

}  // namespace stridewise
