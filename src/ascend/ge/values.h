// What the library needs of the value classes, beyond their public members.

#pragma once

#include <string>
#include <vector>

#include "ascend/ge/include/graph/tensor.h"

namespace stridewise::graph_mode {

/// As in "DT_FLOAT".
std::string name_of(ge::DataType type);

/// As in "[1, -1, 3]". Unlike `Dims`, the list may have any length.
std::string text_of(const std::vector<int64_t>& list);

/// As in "DT_FLOAT[1, -1, 3]".
std::string text_of(const ge::TensorDesc& desc);

/// Whether the rank and all the sizes are known.
bool is_static(const ge::TensorDesc& desc);

/// Points at memory that somebody else owns.
ge::Tensor borrowed(const ge::TensorDesc& desc, void* data, size_t size);

/// Throws unless the tensor holds just the bytes that its descriptor needs.
void check_bytes(const ge::Tensor& tensor);

}  // namespace stridewise::graph_mode
