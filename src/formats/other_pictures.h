// Picture formats that we do not read, but name in an error rather than pass over.

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace stridewise::formats {

/// So many bytes of a file tell its format.
inline constexpr size_t longest_signature = 12;

/// As in "WebP", for a file that starts with these bytes.
std::optional<std::string_view> other_picture_format(std::string_view start);

bool has_other_picture_extension(const std::string& path);

}  // namespace stridewise::formats
