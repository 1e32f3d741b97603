// Protobuf's wire format, checked. protozero trusts its caller to know each field's wire type and
// has exceptions of its own; here every fault in a file is an `Error`.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "formats/onnx/limits.h"
#include "runtime/function_ref.h"

namespace stridewise::formats::onnx {

enum class WireType : uint8_t { varint, fixed32, fixed64, bytes };

/// One field of a message. Each accessor throws if the field holds something else.
struct Field {
  int64_t integer() const;
  float real() const;

  /// A string or a nested message.
  std::string_view bytes() const;

  /// The entries that this field adds to a list of integers, whether it is packed or not.
  void for_each_integer(FunctionRef<void(int64_t)> visit) const;

  /// Likewise for a list of `fixed32` or `fixed64` entries, as they lie in memory.
  std::string_view fixed_entries(WireType entry_type) const;

  uint32_t number = 0;
  WireType type = WireType::varint;
  int64_t varint = 0;
  std::string_view payload{};  ///< Of any type but `varint`.
  std::string_view encoded{};  ///< The whole field, with its number.
};

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit);

/// Adds a string or a nested message to the end of `message`.
void append_field(std::string& message, uint32_t number, std::string_view bytes);

/// Throws if a whole file of this size is more than protobuf allows.
void check_file_size(int64_t bytes);

inline std::string_view as_message(std::span<const std::byte> file) {
  check_file_size(std::ssize(file));
  return {reinterpret_cast<const char*>(file.data()), file.size()};
}

template <class T>
void append(std::vector<T>& list, std::type_identity_t<T> entry) {
  if (std::ssize(list) >= max_list_size) {
    fail("a list has more than ", max_list_size, " entries");
  }
  list.push_back(std::move(entry));
}

}  // namespace stridewise::formats::onnx
