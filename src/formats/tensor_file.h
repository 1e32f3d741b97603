// Reads and writes tensors in whichever format a file calls for. Errors start with its path.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/output_file.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise::formats {

struct TensorFile {
  Tensor tensor;

  /// Whether it came from a PNG or JPEG, and so has the form that image.h describes.
  bool is_image = false;
};

/// Ignores case. `extension` starts with its dot.
bool has_extension(const std::string& path, std::string_view extension);

/// Recognises .npy, PNG and JPEG by their contents, and ONNX's .pb, which has no signature, by its
/// extension. `coded_type` is as for `read_npy`.
TensorFile read_tensor(const std::string& path, std::optional<DType> coded_type = std::nullopt);

enum class OutputFormat : uint8_t { npy, png, jpeg };

/// The format that a path's extension names, in any case, if we write it.
std::optional<OutputFormat> format_named_by(const std::string& path);

/// The same, or throws. A path with none, such as /dev/stdout, gets .npy.
OutputFormat output_format(const std::string& path);

StagedFile stage_tensor(const std::string& path, const View& view);

void write_tensor(const std::string& path, const View& view);

}  // namespace stridewise::formats
