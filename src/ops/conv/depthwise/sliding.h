// Depthwise convolution with any multiplier, and groups of a few channels.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

/// Vectors of filters slide along the last axis. It suits channels-last tensors.
extern const ConvAlgorithm sliding_across_channels;

/// Vectors of pixels from the last axis slide along the one before. It suits row-major tensors.
extern const ConvAlgorithm sliding_across_pixels;

}  // namespace stridewise
