// Lays each window of an image out as a column of a matrix, which is known as im2col, and
// adds such columns up again.

#pragma once

#include "ops/compose/composer.h"
#include "ops/shape/windows.h"

namespace stridewise {

/// Turns `[N, C, H, W]` into `[N, C * taps, windows]`, with taps and windows in row-major order.
class Unfolding {
 public:
  Unfolding(const Dims& shape, const WindowOptions& options);

  const Dims& output_shape() const { return output_shape_; }

  /// `out` has the type of `x`, and overlaps nothing.
  void run(const View& x, const MutableView& out) const;

 private:
  Windows windows_;
  Dims split_shape_;  // [N, C, kernel height, kernel width, output height, output width]
  Dims output_shape_;
};

/// The transpose of unfolding, which is known as col2im, for images of any rank.
Placeholder add_up_columns(Composer& composer, const Placeholder& columns, const Dims& image,
                           const WindowOptions& options);

}  // namespace stridewise
