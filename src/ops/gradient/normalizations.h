// The gradients of batch, group, layer and RMS normalisation, which differ only in their axes. With
// `h = (x - mean) * factor` and `g = dy * scale`, and means taken over the normalised axes:
//
//     dx = (g - mean(g) - h * mean(g * h)) * factor

#pragma once

#include "ops/compose/composer.h"
#include "stridewise/backward.h"

namespace stridewise {

/// All have the rank of `x`, and broadcast to it.
struct Normalization {
  Placeholder x;
  OptionalPlaceholder mean;  ///< Without one nothing was subtracted, and `mean(g)` drops out.
  Placeholder factor;        ///< The reciprocal deviation.
  Placeholder scale;

  /// Those that the statistics were taken over. Nothing if they were given.
  std::optional<AxisSet> axes;
};

/// Those of the scale and the bias have the scale's shape.
struct NormalizationGradients {
  OptionalPlaceholder dx;
  OptionalPlaceholder dw;
  OptionalPlaceholder db;
};

NormalizationGradients normalization_gradients(Composer& composer, const Normalization& forward,
                                               const Placeholder& dy, WantedGradients wanted);

}  // namespace stridewise
