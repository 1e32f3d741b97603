// Direct convolution of 8-bit integers. The algorithms differ in what a vector's lanes hold, and
// each comes with and without the processor's dot products.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

/// Suit any layer with enough filters in a group.
extern const ConvAlgorithm integer_filters;
extern const ConvAlgorithm integer_filters_dot;

/// For weights of seven bits, where there are no dot products.
extern const ConvAlgorithm integer_filters_small;

/// For symmetric weights on AVX2. It sums in int16 wherever it can prove that exact.
extern const ConvAlgorithm integer_filters_short;

/// For symmetric weights, on AMX.
extern const ConvAlgorithm integer_filters_tiles;

/// Suit row-major layers with few filters in a group, depthwise ones among them.
extern const ConvAlgorithm integer_pixels;
extern const ConvAlgorithm integer_pixels_dot;

/// For depthwise layers, best channels-last.
extern const ConvAlgorithm integer_channels;
extern const ConvAlgorithm integer_channels_dot;

}  // namespace stridewise
