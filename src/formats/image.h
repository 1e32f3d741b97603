// Images as tensors.
//
// An image has shape [1, C, H, W], as a convolution takes it. Its 1 to 4 channels are grey, grey
// and alpha, RGB or RGBA, and its values are uint8 or uint16, never rescaled.

#pragma once

#include <cstdint>
#include <string_view>

#include "stridewise/tensor.h"

namespace stridewise::formats {

/// How many of an image's channels are not alpha.
constexpr int64_t colour_channels(int64_t channels) {
  return channels < 3 ? 1 : 3;
}

/// The pixels of a PNG or JPEG file as it stores them, channels-last. This trusts the file to be
/// whole, which `decode_png` and `decode_jpeg` check first.
Tensor decode_pixels(std::string_view file);

/// Arranges [1, C, H, W], [C, H, W], [H, W, C] or [H, W] as [H, W, C]. Three axes are [C, H, W]
/// if they can be.
View interleave_channels(const View& image);

}  // namespace stridewise::formats
