// Pools regions of `[N, C, H, W]` into bins, giving `[regions, C, rows, columns]`. A region is
// (x1, y1, x2, y2) in units that `scale` turns into pixels.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

struct RegionOptions {
  enum class Kind : uint8_t {
    mean_of_samples,

    /// The largest of all the weighted pixels that the samples would add up, as ONNX has it.
    largest_term,

    /// The maximum of whole pixels, with the region's corners rounded.
    largest_pixel,
  };

  static constexpr int64_t max_samples = 1 << 12;

  Kind kind = Kind::mean_of_samples;
  int64_t rows = 1;
  int64_t columns = 1;
  double scale = 1;

  /// Along each side of a bin. With 0 there is at least one to a pixel.
  int64_t samples = 0;

  /// Whether corners count from the first pixel's edge. Otherwise they count from its centre, and a
  /// region is at least one pixel across.
  bool is_aligned = true;
};

/// `images` says which image each region lies in.
Placeholder pool_regions(Composer& composer, const Placeholder& x, const Placeholder& regions,
                         const Placeholder& images, const RegionOptions& options);

}  // namespace stridewise
