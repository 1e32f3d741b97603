// The placements of a window over an image's spatial axes, whose padding holds zeros.

#pragma once

#include "core/axis.h"
#include "core/shape.h"

namespace stridewise {

/// Each list has an entry for each spatial axis.
struct WindowOptions {
  Dims kernel;
  Dims strides = {1, 1};
  Dims dilations = {1, 1};
  Pads pads = {0, 0};
};

class Windows {
 public:
  /// Throws unless the window fits at least once.
  Windows(const Dims& image, const WindowOptions& options);

  const PerAxis<Axis>& axes() const { return axes_; }
  const Dims& kernel() const { return kernel_; }
  int64_t taps() const { return taps_; }

  /// How many placements there are along each axis, and in all.
  const Dims& shape() const { return shape_; }
  int64_t count() const { return count_; }

 private:
  PerAxis<Axis> axes_;
  Dims kernel_;
  Dims shape_;
  int64_t taps_;
  int64_t count_;
};

/// What one tap reads as the window moves along an axis: fill, then evenly spaced data, then fill.
struct Track {
  Slice data;
  Padding fill;
};

Track track_of(const Axis& axis, int64_t tap);

}  // namespace stridewise
