// The numbers that stand for a picture's pixels in a model, on the way in and on the way out.

#pragma once

#include <vector>

#include "stridewise/tensor.h"

namespace stridewise::cli {

struct PixelScale {
  /// The values of black and of white.
  struct Range {
    double value_of(double share_of_white) const {
      return black + share_of_white * (white - black);
    }
    double share_of_white(double value) const { return (value - black) / (white - black); }

    double black = 0;
    double white = 1;
  };

  /// Turns floats of a shape that can be written as an image into an image of `depth`.
  Tensor image_of(const View& values) const;

  /// For a picture that has just these channels.
  std::vector<Range> channels;

  /// For any other, such as a mask, which a mean for each colour says nothing about.
  Range otherwise;

  DType depth = DType::uint8;
};

}  // namespace stridewise::cli
