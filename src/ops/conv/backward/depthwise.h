// The weight gradient of depthwise layers and of narrow groups, with a group in each lane.

#pragma once

#include "ops/conv/backward/problem.h"

namespace stridewise {

extern const GradientAlgorithm depthwise_gradient;

}  // namespace stridewise
