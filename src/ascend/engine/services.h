// The rest of what libgraph needs from the engine. Called under their own names, these would need a
// second engine, with a second pool of threads, in that library.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/inference.h"
#include "stridewise/tensor.h"

namespace stridewise::ascend {

/// A row-major copy of `source`, in any type.
STRIDEWISE_API Tensor copy_as(const View& source, DType dtype);

/// `target` may be int4.
STRIDEWISE_API void cast_into(const MutableView& target, const View& source);

STRIDEWISE_API Tensor zeros(const Dims& shape, DType dtype);

/// The type in which two operands are combined.
STRIDEWISE_API DType common_type(DType first, DType second);

STRIDEWISE_API graph::TensorType result_type(graph::Op op,
                                             const std::vector<graph::TensorType>& operands,
                                             const graph::Attributes& attributes);

/// Writes all of it or nothing.
STRIDEWISE_API void write_whole(const std::string& path, std::string_view contents);

}  // namespace stridewise::ascend
