// A strided, depthwise transposed convolution, with all its phases in one pass.
//
// Such a layer has so few products that memory sets its speed, and a layer for each phase would
// pass over the output once for each. It is also the input's gradient wherever a mobile network
// halves its pictures.

#pragma once

#include <memory>

#include "ops/conv/plan.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/weights.h"

namespace stridewise {

/// `weights` are `[channels, 1, taps...]` if this holds.
bool suits_spreading(const TransposedGeometry& geometry, const ConvSpecs& specs,
                     const ConvWeights& weights, const ConvTransposeOptions& options);

std::unique_ptr<ConvPlan> plan_spreading(const TransposedGeometry& geometry, const ConvSpecs& specs,
                                         const ConvWeights& weights,
                                         const ConvTransposeOptions& options);

}  // namespace stridewise
