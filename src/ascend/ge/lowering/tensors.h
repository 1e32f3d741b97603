// Between the client's tensors and the engine's.
//
// The engine has no int4, so such codes take an int8 each while they are inside a graph.

#pragma once

#include "ascend/ge/include/graph/tensor.h"
#include "stridewise/tensor.h"

namespace stridewise::graph_mode {

/// Throws if the engine has no such type.
DType engine_type(ge::DataType type);

/// The type that an attribute names by its number.
ge::DataType numbered_type(int64_t number);

/// Of a descriptor whose sizes are known. Throws if it has too many.
Dims engine_shape(const ge::TensorDesc& desc);

ge::TensorDesc client_desc(DType dtype, const Dims& shape, ge::Format format, bool is_int4);

/// The elements of a tensor that has passed `check_bytes`. They stay where they are, except that
/// int4 codes are widened into `widened`.
View elements_of(const ge::Tensor& tensor, std::optional<Tensor>& widened);

/// Hands a row-major result to the client. Only int4 codes are copied.
ge::Tensor client_tensor(const Tensor& result, const ge::TensorDesc& desc);

}  // namespace stridewise::graph_mode
