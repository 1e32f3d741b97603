// A pointwise layer on a single pixel, as in squeeze-and-excite, is one row times a matrix.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm direct_vector;

}  // namespace stridewise
