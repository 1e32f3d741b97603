// Tensors that a model keeps in other files. The model names those files, and it is untrusted, so
// they must be regular files inside its own folder. A model that is a link has two: a download
// cache such as Hugging Face's links both the model and its data to files in one other folder.

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "formats/onnx/limits.h"
#include "formats/onnx/tensor.h"
#include "runtime/function_ref.h"
#include "stridewise/model.h"

namespace stridewise::formats::onnx {

/// Where an external tensor says that it lies.
struct Reference {
  explicit Reference(const TensorProto& tensor);

  std::string_view location;
  int64_t offset = 0;
  std::optional<int64_t> length;
};

/// Reads the external tensors of one model.
class ExternalReader {
 public:
  /// They lie beside the model's file if it has one, and otherwise in `files`, which must outlive
  /// the reader.
  ExternalReader(std::optional<std::filesystem::path> model, const Model::ExternalData* files)
      : model_(std::move(model)), files_(files) {}

  Tensor read(const TensorProto& tensor);

 private:
  Tensor read_from_disk(const TensorProto& tensor, const Reference& reference);
  Tensor read_from_memory(const TensorProto& tensor, const Reference& reference);
  void claim(const TensorProto& tensor, const Reference& reference, const std::string& file,
             int64_t file_bytes);

  std::optional<std::filesystem::path> model_;
  const Model::ExternalData* files_;
  std::set<std::string> files_seen_;
  int64_t bytes_allowed_ = max_repeated_bytes;  ///< Each new file adds its size.
};

/// The same model with its external data moved inside it. A tensor for which `elements` has none
/// stays as it is.
std::string inline_external_data(std::string_view model,
                                 FunctionRef<std::optional<View>(const TensorProto&)> elements);

}  // namespace stridewise::formats::onnx
