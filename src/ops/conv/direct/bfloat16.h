// Convolution on instructions that multiply two pairs of bfloat16 and add both products to a
// float32.
//
// Two neighbouring channels make a word, and the direct algorithm moves words as if they were
// floats. The instructions treat subnormals as zero, so they are used only on data that cannot make
// any.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm bfloat16_dot;

}  // namespace stridewise
