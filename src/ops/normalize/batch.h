// Batch normalisation while training.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

/// The statistics are float64 lists.
struct NormalizedBatch {
  Placeholder y;
  Placeholder mean;
  Placeholder variance;  ///< The population's.
};

/// Throws if it is negative or NaN.
double checked_epsilon(double epsilon);

/// Of `[N, C, ...]`. Throws if there are too few to have a variance.
int64_t elements_per_channel(const Dims& shape);

/// Normalises each channel of `[N, C, ...]` by its own statistics.
NormalizedBatch normalize_batch(Composer& composer, const Placeholder& x, const Placeholder& scale,
                                const Placeholder& bias, double epsilon);

/// The sample's variance, from that of a population of `count`.
Placeholder unbiased(Composer& composer, const Placeholder& variance, int64_t count);

/// `1 / sqrt(variance + epsilon)`, in float64.
Placeholder inverse_deviations(Composer& composer, const Placeholder& variance, double epsilon);

/// `(1 - momentum) * running + momentum * latest`, in float64.
Placeholder moving_average(Composer& composer, const Placeholder& running,
                           const Placeholder& latest, double momentum);

}  // namespace stridewise
