#pragma once

#include <string>
#include <vector>

namespace stridewise::formats {

/// The lines of a text file in UTF-8, without the white space around each or blank ones at the end.
///
/// The file is UTF-8, or else starts with the byte-order mark of UTF-16 or UTF-32. Its lines may
/// end in LF, CRLF or CR. Errors start with its path.
std::vector<std::string> read_lines(const std::string& path);

}  // namespace stridewise::formats
