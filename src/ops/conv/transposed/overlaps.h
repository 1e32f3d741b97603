// A transposed convolution with few filters whose windows overlap, as at the end of a generator or
// in an inverse short-time transform.
//
// Its phases would have too few filters to fill their vectors. So one pointwise layer computes each
// input pixel's whole window, and the windows are then added up.

#pragma once

#include <memory>

#include "ops/conv/plan.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/weights.h"

namespace stridewise {

/// Whether that is possible, and likely to beat phases.
bool suits_overlaps(const TransposedGeometry& geometry, const ConvSpecs& specs,
                    const ConvWeights& weights, const ConvTransposeOptions& options);

/// `weights` are `[filters, channels, taps...]`.
std::unique_ptr<ConvPlan> plan_overlaps(const TransposedGeometry& geometry, const ConvSpecs& specs,
                                        const ConvWeights& weights,
                                        const ConvTransposeOptions& options);

}  // namespace stridewise
