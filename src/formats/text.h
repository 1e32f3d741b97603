#pragma once

#include <string>
#include <vector>

namespace stridewise::formats {

/// The lines of a text file in UTF-8, without the white space around each or blank ones at the end.
///
/// The file may be UTF-8, UTF-16, UTF-32 with a byte order mark, or Windows-1252, and its lines
/// may end in LF, CRLF or CR. Errors start with its path.
std::vector<std::string> read_lines(const std::string& path);

}  // namespace stridewise::formats
