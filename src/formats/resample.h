#pragma once

#include <cstdint>

#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise::formats {

/// Stretches one channel of an image, [H, W] of any type, to a row-major float32 [height, width].
///
/// The filter is bilinear, and widens when shrinking so that every pixel counts. That is what
/// Pillow and torchvision do, and so what most networks were trained on.
Tensor resample(const View& plane, int64_t height, int64_t width);

}  // namespace stridewise::formats
