// Direct convolution in float64. The three algorithms differ in what a vector's lanes hold.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

/// For layers with many filters in a group.
extern const ConvAlgorithm float64_across_filters;

/// For row-major tensors with long rows or few filters in a group, single bands among them.
extern const ConvAlgorithm float64_across_pixels;

/// For channels-last depthwise layers.
extern const ConvAlgorithm float64_across_channels;

}  // namespace stridewise
