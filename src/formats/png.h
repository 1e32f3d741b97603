#pragma once

#include <string>
#include <string_view>

#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise::formats {

inline constexpr std::string_view png_signature = "\x89PNG\r\n\x1A\n";

/// An image as image.h describes, turned upright as its EXIF orientation says. A palette becomes
/// RGB or RGBA, and fewer than 8 bits become 8.
Tensor decode_png(std::string_view file);

/// Takes the shapes that `interleave_channels` does. The PNG has 16 bits per sample if `image` is
/// uint16, and otherwise 8, converted as by `convert`.
std::string encode_png(const View& image);

}  // namespace stridewise::formats
