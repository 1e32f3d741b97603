// Writes a file so that nobody ever finds half of it.

#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace stridewise::formats {

/// Writes the parts to a temporary file beside `path`, which then takes its place. On failure the
/// temporary is gone and an existing file is as it was.
///
/// Symbolic links are followed, and an existing file keeps its permissions. What cannot be
/// replaced, such as a FIFO, a device or /dev/stdout, is written directly.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

/// Removes the temporary of the latest `write_file`, if that is still running. This is for the
/// handler of a signal that ends the process.
void remove_unfinished_file() noexcept;

}  // namespace stridewise::formats
