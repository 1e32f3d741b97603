// Numbers as files store them. Bytes travel in strings, which compare and search as formats need.

#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace stridewise::formats {

static_assert(std::endian::native == std::endian::little);

/// The unsigned number that up to four bytes spell.
inline uint32_t decode_unsigned(std::string_view bytes, std::endian order) {
  uint32_t value = 0;
  for (size_t index = 0; index < bytes.size(); ++index) {
    const size_t place = order == std::endian::little ? index : bytes.size() - 1 - index;
    value |= uint32_t{static_cast<uint8_t>(bytes[index])} << (8 * place);
  }
  return value;
}

inline std::string encode_unsigned(uint32_t value, size_t width, std::endian order) {
  std::string bytes(width, '\0');
  for (size_t index = 0; index < width; ++index) {
    const size_t place = order == std::endian::little ? index : width - 1 - index;
    bytes[index] = static_cast<char>(value >> (8 * place));
  }
  return bytes;
}

/// Reverses the byte order of each element.
inline void swap_bytes(std::span<std::byte> elements, size_t element_width) {
  for (size_t start = 0; start < elements.size(); start += element_width) {
    const std::span element = elements.subspan(start, element_width);
    std::reverse(element.begin(), element.end());
  }
}

}  // namespace stridewise::formats
