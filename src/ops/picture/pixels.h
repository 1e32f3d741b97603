// Between a picture's pixels and the numbers that a network takes or gives.
//
// A picture has shape [1, C, H, W]. Its 1 to 4 channels are grey, grey and alpha, RGB or RGBA, and
// its values are uint8 or uint16.

#pragma once

#include <cstdint>
#include <span>

#include "stridewise/tensor.h"

namespace stridewise {

/// How many of a picture's channels are not alpha.
constexpr int64_t colour_channels(int64_t channels) {
  return channels < 3 ? 1 : 3;
}

/// The value of white, and of an opaque alpha.
constexpr double white_of(DType dtype) {
  return dtype == DType::uint16 ? 65535 : 255;
}

/// The numbers that stand for black and for white in one channel.
struct PixelRange {
  double black = 0;
  double white = 1;
};

/// float32 of shape [1, C, size...], with a channel for each range. Colours become grey or the
/// reverse, and alpha is dropped or added, as their number requires.
Tensor picture_to_values(const Tensor& picture, const Dims& size,
                         std::span<const PixelRange> ranges);

/// Turns [H, W, C], with a range for each channel, into pixels of the same shape.
Tensor values_to_pixels(const View& values, std::span<const PixelRange> ranges, DType depth);

/// Turns contiguous CMYK bytes of shape [H, W, 4] into RGB, in place. Each ink is inverted, as
/// Photoshop writes it.
Tensor inks_to_colours(const Tensor& inks);

}  // namespace stridewise
