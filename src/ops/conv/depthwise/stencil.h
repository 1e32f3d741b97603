// The commonest depthwise layers: 3x3 windows with a stride of 1 or 2, on float32 tensors that are
// read and written where they lie. The sliding algorithms take all the others.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

/// For channels-last tensors.
extern const ConvAlgorithm stencil_across_channels;

/// For row-major tensors.
extern const ConvAlgorithm stencil_across_pixels;

}  // namespace stridewise
