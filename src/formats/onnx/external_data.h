// Tensors that a model keeps in other files. The model names those files, and it is untrusted, so
// they must be regular files inside its own folder. A model that is a link has two: a download
// cache such as Hugging Face's links both the model and its data to files in one other folder.

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "formats/onnx/limits.h"
#include "formats/onnx/tensor.h"

namespace stridewise::formats::onnx {

/// Reads the tensors of one model, wherever they lie.
class TensorReader {
 public:
  /// Without the model's path, external data is refused.
  explicit TensorReader(std::optional<std::filesystem::path> model) : model_(std::move(model)) {}

  Tensor read(const TensorProto& tensor);

 private:
  std::optional<std::filesystem::path> model_;
  std::set<std::string> files_seen_;
  int64_t bytes_allowed_ = max_repeated_bytes;  ///< Each new file adds its size.
};

/// The same model with all of its external data moved inside it.
std::vector<std::byte> inline_external_data(std::vector<std::byte> model,
                                            const std::filesystem::path& path);

}  // namespace stridewise::formats::onnx
