// An ONNX file as an offline model.
//
// Clients allocate from a model's description, so all its sizes must be known. An open batch is
// taken as 1, and any other open size is refused.

#pragma once

#include "ascend/runtime/model.h"

namespace stridewise::ascend {

STRIDEWISE_API LoadedModel onnx_model_from_bytes(std::span<const std::byte> bytes);
STRIDEWISE_API LoadedModel onnx_model_from_file(const std::string& path);

}  // namespace stridewise::ascend
