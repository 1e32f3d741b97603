// Graphs know each operator only as the newest opset defines it. This restates the older forms.

#pragma once

#include <cstdint>

#include "formats/onnx/rewrite.h"
#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

inline constexpr int64_t newest_opset = 29;

/// Keeps the meaning that the node has in its opset. Throws `Unsupported` if nothing can.
void restate(const Rewrite& node);

/// Restating casts Clip's bounds and Pad's fill to the data's type, which hides from fusion that
/// they are constant. This undoes that in a finished graph that computes only in float32.
void drop_needless_casts(graph::Graph& graph);

}  // namespace stridewise::formats::onnx
