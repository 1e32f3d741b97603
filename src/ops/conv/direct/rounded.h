// Direct convolution of float32 tensors whose products are in bfloat16, for a caller who allows it.
//
// The weights are packed as bfloat16, and a block's input is rounded as it is gathered. Subnormals
// count as zeros.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm rounded_dot;
extern const ConvAlgorithm rounded_tiles;  ///< On AMX.

/// The panels of `rounded_dot`, for other algorithms that run its kernel.
PanelFormat rounded_panels(const ConvProblem& problem);

}  // namespace stridewise
