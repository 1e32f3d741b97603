#pragma once

#include <string>
#include <string_view>

#include "stridewise/tensor.h"

namespace stridewise::formats {

inline constexpr std::string_view jpeg_signature = "\xFF\xD8\xFF";

/// An image as image.h describes, turned upright as its EXIF orientation says.
Tensor decode_jpeg(std::string_view file);

/// Takes the shapes that `interleave_channels` does, with no alpha. Values are converted to 8 bits
/// as by `convert`.
std::string encode_jpeg(const View& image);

}  // namespace stridewise::formats
