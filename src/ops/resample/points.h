// What the operators that sample an image at points share.

#pragma once

#include "kernels/resample/sample.h"
#include "ops/compose/composer.h"
#include "ops/compose/loops.h"
#include "runtime/worker_scratch.h"

namespace stridewise {

/// Dense, in its compute type. A tap's offset and coordinates must be exact in that type's lanes.
inline Placeholder sampled_image(Composer& composer, const Placeholder& x, Layout layout) {
  const DType dtype = real_type(x, "x");
  if (x.rank() < 3 || x.rank() > 5) {
    fail("x must have shape [N, C, ...] with 1 to 3 spatial axes, got ", x.shape);
  }
  const Dims image(x.shape.begin() + 1, x.shape.end());
  if (element_count(image) > INT32_MAX ||
      *std::max_element(image.begin() + 1, image.end()) > 1 << 24) {
    fail("an image may have less than 2^31 elements, and at most 2^24 a side; got shape ", x.shape);
  }
  return composer.dense(x, dtype, layout);
}

/// One worker's block of points.
template <class T>
struct PointBlock {
  /// `scales` multiply the samples, and may be null.
  void start(int64_t points, const T* scales = nullptr) {
    taps.points = points;
    taps.count = 1;
    std::ranges::fill(taps.offsets[0], 0);
    std::ranges::fill(taps.weights[0], 1);
    std::ranges::fill(coordinates, 0);
    if (scales != nullptr) {
      std::copy_n(scales, points, taps.weights[0]);
    }
  }

  kernels::SampleTaps<T> taps;
  T coordinates[kernels::sample_block];
};

}  // namespace stridewise
