// One row times a constant matrix, which is what a classifier does to a single image.
//
// Each weight is used once, so the time is that of reading the matrix. After a Relu half of the row
// or more is zero, and the weights that only zeros would multiply are never read.

#pragma once

#include <memory>

#include "ops/conv/layer.h"

namespace stridewise {

/// For a pointwise layer with this activation, on one pixel. Null unless the tensors are float32
/// and the output and the residual have no gaps.
std::unique_ptr<ConvPlan> plan_vector_product(const ConvWeights& weights,
                                              const Activation& activation, const ConvSpecs& specs);

}  // namespace stridewise
