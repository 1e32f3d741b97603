// Grids of points. A point lists its last axis first, and runs from -1 to 1 across the image: from
// the first pixel's centre to the last one's if `aligns_corners`, and otherwise from edge to edge.

#pragma once

#include "kernels/resample/sample.h"
#include "ops/compose/composer.h"

namespace stridewise {

struct GridOptions {
  kernels::SampleMode mode = kernels::SampleMode::linear;
  kernels::Outside outside = kernels::Outside::zeros;
  bool aligns_corners = false;
};

/// Reads `[N, C, H, W]` at a grid `[N, rows, columns, 2]`, or the like for 1 or 3 axes.
Placeholder sample_grid(Composer& composer, const Placeholder& x, const Placeholder& grid,
                        const GridOptions& options);

/// The pixels of images of this shape, each moved by its matrix of `[N, axes, axes + 1]`.
Placeholder affine_grid(Composer& composer, const Placeholder& matrices, const Dims& images,
                        bool aligns_corners);

}  // namespace stridewise
