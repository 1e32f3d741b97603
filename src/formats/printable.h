#pragma once

#include <string>
#include <string_view>

namespace stridewise::formats {

/// Text that others wrote, made safe for a terminal, JSON or XML: control characters and invalid
/// UTF-8 are spelled as in "\x1b".
std::string printable(std::string_view text);

}  // namespace stridewise::formats
