// Text whose layout is the same under either string ABI.

#ifndef STRIDEWISE_GRAPH_ASCEND_STRING_H
#define STRIDEWISE_GRAPH_ASCEND_STRING_H

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "binary_boundary.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

/// Holds a copy of its text. One made from null is unset, which sorts before the empty string.
class STRIDEWISE_GE_API AscendString {
 public:
  AscendString() = default;
  AscendString(const char* text) : AscendString(text, text != nullptr ? std::strlen(text) : 0) {}

  AscendString(const char* text, size_t length) {
    if (text != nullptr) {
      bytes_.assign(text, text + length);
      bytes_.push_back(0);
    }
  }

  const char* GetString() const {
    return bytes_.empty() ? "" : reinterpret_cast<const char*>(bytes_.data());
  }
  size_t GetLength() const { return bytes_.empty() ? 0 : bytes_.size() - 1; }
  size_t Hash() const { return std::hash<std::string>()(std::string(GetString(), GetLength())); }

  bool operator==(const AscendString& other) const { return bytes_ == other.bytes_; }
  bool operator!=(const AscendString& other) const { return !(*this == other); }
  bool operator>(const AscendString& other) const { return other < *this; }
  bool operator<=(const AscendString& other) const { return !(other < *this); }
  bool operator>=(const AscendString& other) const { return !(*this < other); }

  // Not the vector's own, in whose memcmp GCC 12 sees impossible sizes.
  bool operator<(const AscendString& other) const {
    return std::lexicographical_compare(bytes_.begin(), bytes_.end(), other.bytes_.begin(),
                                        other.bytes_.end(), std::less<unsigned char>());
  }

 private:
  std::vector<unsigned char> bytes_;  // With the terminator. Unsigned, to sort as strcmp does.
};

}  // namespace ge

namespace std {

template <>
struct hash<ge::AscendString> {
  size_t operator()(const ge::AscendString& text) const { return text.Hash(); }
};

}  // namespace std
// NOLINTEND(readability-identifier-naming)

namespace stridewise {
namespace graph_mode {

// For the twins that take or give a std::string.

inline std::string as_standard(const ge::AscendString& text) {
  return {text.GetString(), text.GetLength()};
}

inline std::vector<std::string> as_standard(const std::vector<ge::AscendString>& list) {
  std::vector<std::string> converted;
  converted.reserve(list.size());
  for (const ge::AscendString& text : list) {
    converted.push_back(as_standard(text));
  }
  return converted;
}

inline ge::AscendString as_portable(const std::string& text) {
  return {text.data(), text.size()};
}

inline std::vector<ge::AscendString> as_portable(const std::vector<std::string>& list) {
  std::vector<ge::AscendString> converted;
  converted.reserve(list.size());
  for (const std::string& text : list) {
    converted.push_back(as_portable(text));
  }
  return converted;
}

}  // namespace graph_mode
}  // namespace stridewise

#endif
