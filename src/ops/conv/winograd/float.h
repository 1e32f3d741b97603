// Winograd's minimal filtering, for any rank, kernel size, stride and dilation.
//
// A block of tiles is transformed to the points, multiplied there by each panel of weights, and
// transformed back, all within a core's cache. Two guards keep it as trustworthy as a plain sum:
// `WeightProfile` rules out layers, and `WinogradGuard` sends tiles to `WinogradRepair`.

#pragma once

#include "ops/conv/algorithm.h"
#include "ops/conv/winograd/axis.h"

namespace stridewise {

extern const ConvAlgorithm winograd;

/// Empty if the weights look learned. Others may rely on exact products or on taps of zero.
std::string_view objection_to_winograd(const ConvProblem& problem, const ConvWeights& weights);

/// With a scheme of the caller's choice, which `schedule_winograd` must accept, for weights that
/// raise no objection.
std::unique_ptr<ConvPlan> plan_winograd(const ConvProblem& problem, const ConvWeights& weights,
                                        const WinogradScheme& scheme, int threads);

}  // namespace stridewise
