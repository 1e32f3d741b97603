// The weight gradient by minimal filtering. `patches` has the method, and `guard` its safeguard.

#pragma once

#include "ops/conv/backward/patches.h"
#include "ops/conv/backward/problem.h"

namespace stridewise {

extern const GradientAlgorithm winograd_gradient;

/// For tests, which try every scheme.
std::unique_ptr<GradientPlan> plan_winograd_gradient(const GradientProblem& problem,
                                                     const GradientScheme& scheme, int threads);

}  // namespace stridewise
