// Images as tensors.
//
// An image has shape [1, C, H, W], as a convolution takes it. Its 1 to 4 channels are grey, grey
// and alpha, RGB or RGBA, and its values are uint8 or uint16, never rescaled.

#pragma once

#include <cstdint>

#include "stridewise/tensor.h"

namespace stridewise::formats {

/// How many of an image's channels are not alpha.
constexpr int64_t colour_channels(int64_t channels) {
  return channels < 3 ? 1 : 3;
}

/// The value of white, and of an opaque alpha.
constexpr double white_of(DType dtype) {
  return dtype == DType::uint16 ? 65535 : 255;
}

/// Throws if [H, W, C] pixels of this type pass the limit on an image's size.
void check_image_size(const Dims& shape, DType dtype);

/// Views [H, W, C] as an image.
Tensor as_image(const Tensor& interleaved);

/// Arranges [1, C, H, W], [1, H, W, C], either of those without its 1, or [H, W] as [H, W, C]. The
/// channels come first if they can.
View interleave_channels(const View& image);

}  // namespace stridewise::formats
