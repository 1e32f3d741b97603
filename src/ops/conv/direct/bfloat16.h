// Direct convolution whose input and packed weights stay bfloat16 all the way to the registers.
// Two neighbouring channels make a word, so each group needs an even number of them.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

/// On the instruction that adds both of a word's products to a float32. It treats subnormals as
/// zero, so a run whose input could make any does without it.
extern const ConvAlgorithm bfloat16_dot;

/// On any processor. It has more to do for each product than float32 has, and half the weights to
/// fetch, so it suits only layers with a few pixels.
extern const ConvAlgorithm bfloat16_widening;

}  // namespace stridewise
