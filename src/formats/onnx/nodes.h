// Puts the nodes of ONNX's standard domain into a graph.

#pragma once

#include <cstdint>
#include <string_view>

#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

bool is_supported(std::string_view type);

/// Adds the nodes and constants that compute what `node` means in `opset`. Throws `Unsupported` for
/// a form that has no equivalent.
void add_node(graph::Graph& graph, graph::Node node, int64_t opset);

/// Throws if the value is a constant already.
void define_constant(graph::Graph& graph, graph::ValueId value, const Tensor& data);

}  // namespace stridewise::formats::onnx
