#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

/// Threaded scalar loops, for float64.
extern const ConvAlgorithm plain_float64;

}  // namespace stridewise
