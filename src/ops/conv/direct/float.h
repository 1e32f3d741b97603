// Direct convolution: every product is computed, on register tiles. The two algorithms share one
// plan, and differ in what a vector's lanes hold.

#pragma once

#include "ops/conv/algorithm.h"
#include "ops/conv/direct/tiling.h"

namespace stridewise {

/// Suits any input with enough filters. Its sums come out channels-last.
extern const ConvAlgorithm direct_across_filters;

/// Suits row-major tensors with long rows, and needs no transposition however few the products.
extern const ConvAlgorithm direct_across_pixels;

/// `name` outlives the plan.
std::unique_ptr<ConvPlan> plan_direct(std::string_view name, const ConvProblem& problem,
                                      const ConvWeights& weights, const DirectTiling& tiling,
                                      int threads);

}  // namespace stridewise
