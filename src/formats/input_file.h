#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/descriptor.h"

namespace stridewise::formats {

/// Reads from front to back and never seeks, so that a pipe serves as well as a file.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  /// The next `count` bytes, or all that are left. Memory grows only as they arrive.
  std::string read(size_t count = std::string::npos);

  /// The same without consuming them. The result lasts until the next call.
  std::string_view peek(size_t count);

  /// Fills as much of `buffer` as the file can, and returns how much that was.
  size_t read_into(std::span<std::byte> buffer);

  /// How many bytes are left. A pipe cannot tell.
  std::optional<int64_t> remaining() const;

 private:
  Descriptor file_;
  std::string peeked_;
};

}  // namespace stridewise::formats
