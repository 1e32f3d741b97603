// Direct convolution: every product is computed, on register tiles. The two algorithms share one
// plan, and differ in what a vector's lanes hold.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

/// Suits any input with enough filters. Its sums come out channels-last.
extern const ConvAlgorithm direct_across_filters;

/// Suits row-major tensors with long rows, and needs no transposition however few the products.
extern const ConvAlgorithm direct_across_pixels;

}  // namespace stridewise
