// Images as tensors, in the form that ops/picture/pixels.h describes. Values are never rescaled.

#pragma once

#include "ops/picture/pixels.h"
#include "stridewise/tensor.h"

namespace stridewise::formats {

/// Throws if [H, W, C] pixels of this type pass the limit on an image's size.
void check_image_size(const Dims& shape, DType dtype);

/// Views [H, W, C] as an image.
Tensor as_image(const Tensor& interleaved);

/// Arranges [1, C, H, W], [1, H, W, C], either of those without its 1, or [H, W] as [H, W, C]. The
/// channels come first if they can.
View interleave_channels(const View& image);

}  // namespace stridewise::formats
