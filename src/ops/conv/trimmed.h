// Convolution without the taps that meet only zero padding.
//
// The output is cut into regions, in each of which the same taps meet data. A region is then a
// convolution of its own with a smaller kernel, by whichever algorithm suits that. This pays for
// wide dilations and for maps hardly larger than the kernel.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm trimmed;

/// Leaves out every product with the zero padding, which matters if a weight is not finite. That
/// may take a region for each output, so they are planned one by one as it runs.
std::unique_ptr<ConvPlan> plan_without_padding(const ConvProblem& problem,
                                               const ConvWeights& weights);

}  // namespace stridewise
