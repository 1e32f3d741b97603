// Exact Winograd convolution of 8-bit integers, for 3x3 windows and symmetric weights. It does a
// quarter of the multiplications, in int16.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm integer_winograd;
extern const ConvAlgorithm integer_winograd_dot;

}  // namespace stridewise
