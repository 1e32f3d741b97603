// Graphs know each operator only as the newest opset defines it. This restates the older forms.

#pragma once

#include <cstdint>

#include "formats/onnx/rewrite.h"
#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

inline constexpr int64_t newest_opset = 29;

/// Keeps the meaning that the node has in its opset. Throws `Unsupported` if nothing can.
void restate(const Rewrite& node);

/// The same for the two operators that others have replaced.
void restate_upsample(const Rewrite& node);
void restate_scatter(const Rewrite& node);

}  // namespace stridewise::formats::onnx
