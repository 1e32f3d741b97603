// A transposed convolution whose windows tile the output, as when the kernel is the stride.
//
// Each input pixel then gives one patch of the output by itself. So one pointwise layer, with a
// filter for each tap of each output channel, does all the products, and a copy puts them in place.
// Phases would read the input once for each tap, with few filters to fill their vectors.

#pragma once

#include <memory>

#include "ops/conv/plan.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/weights.h"

namespace stridewise {

/// Whether that holds, and is likely to beat phases.
bool suits_patches(const TransposedGeometry& geometry, const ConvSpecs& specs,
                   const ConvWeights& weights, const ConvTransposeOptions& options);

/// `weights` are `[filters, channels, taps...]`.
std::unique_ptr<ConvPlan> plan_patches(const TransposedGeometry& geometry, const ConvSpecs& specs,
                                       const ConvWeights& weights,
                                       const ConvTransposeOptions& options);

}  // namespace stridewise
