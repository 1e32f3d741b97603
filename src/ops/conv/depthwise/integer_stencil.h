// Requantised depthwise layers with 3x3 or 5x5 windows, on channels-last tensors that are read and
// written where they lie.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm integer_stencil_dot;

}  // namespace stridewise
