// Winograd for float32 layers that may round to bfloat16. It takes 16 products where plain sums
// take 36.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm rounded_winograd;

}  // namespace stridewise
