// Convolution without the taps that meet only zero padding.
//
// The output is cut into regions, in each of which the same taps meet data. A region is then a
// convolution of its own with a smaller kernel, by whichever algorithm suits that. This pays for
// wide dilations and for maps hardly larger than the kernel.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm trimmed;

}  // namespace stridewise
