#pragma once

#include <string_view>

#include "stridewise/tensor.h"

namespace stridewise::formats {

/// A view of an image, as image.h describes it, turned as its EXIF data says. Like other viewers,
/// we take a picture with no such data, or damaged data, to be upright.
Tensor turned_upright(const Tensor& image, std::string_view exif);

}  // namespace stridewise::formats
