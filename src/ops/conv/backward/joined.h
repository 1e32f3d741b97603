// The weight gradient of groups that are narrower than a vector.
//
// Neighbouring groups are joined into one that fills the lanes, as if its channels all met all its
// filters. That takes no more multiplications than leaving the lanes idle, and gathers whole
// vectors. Only the blocks on the diagonal are kept.

#pragma once

#include "ops/conv/backward/problem.h"

namespace stridewise {

extern const GradientAlgorithm joined_gradient;

}  // namespace stridewise
