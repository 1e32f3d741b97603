// ONNX's TensorProto: a model's weights, and the whole of a .pb file.
//
// This stands on the public API alone, because the command links it too.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stridewise/tensor.h"

namespace stridewise::formats {

/// Reads the bytes of a .pb file.
Tensor read_onnx_tensor(std::span<const std::byte> bytes);

namespace onnx {

/// The type that a TensorProto.DataType stands for. Throws `Unsupported` if there is none.
DType element_type(int64_t code);

/// A tensor that has been parsed but not yet checked or copied. It refers to the file's bytes.
class TensorProto {
 public:
  explicit TensorProto(std::string_view message);

  std::string_view message() const { return message_; }
  std::string_view name() const { return name_; }
  bool is_supported() const;
  DType dtype() const { return element_type(type_code_); }
  Dims shape() const;

  /// What the shape and type claim. Nothing says yet that the data is there.
  int64_t byte_count() const;

  /// Whether the elements lie in another file, which `external_entries` then describes.
  bool is_external() const { return is_external_; }
  const std::vector<std::string_view>& external_entries() const { return external_entries_; }

  /// For a tensor that is not external.
  Tensor read() const;

  /// The part of the file that `read` would only copy, if there is one.
  std::optional<std::string_view> verbatim_elements() const;

  /// The message with these elements in place of its reference to another file.
  std::string with_raw_data(std::span<const std::byte> elements) const;

 private:
  std::string_view message_;
  std::string_view name_;
  std::string_view raw_data_;
  std::vector<std::string_view> external_entries_;
  Dims shape_;
  int64_t rank_ = 0;
  int64_t type_code_ = 0;
  bool is_external_ = false;
};

/// Makes each element of a bool tensor 0 or 1, as operators expect and files do not promise.
void normalize_booleans(const Tensor& tensor);

}  // namespace onnx
}  // namespace stridewise::formats
