// The numbers that stand for a picture's pixels in a model, on the way in and on the way out.

#pragma once

#include <vector>

#include "ops/picture/pixels.h"

namespace stridewise::cli {

struct PixelScale {
  /// Turns floats of a shape that can be written as an image into an image of `depth`.
  Tensor image_of(const View& values) const;

  /// For a picture that has just these channels.
  std::vector<PixelRange> channels;

  /// For any other, such as a mask, which a mean for each colour says nothing about.
  PixelRange otherwise;

  DType depth = DType::uint8;
};

}  // namespace stridewise::cli
