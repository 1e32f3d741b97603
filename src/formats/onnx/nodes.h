// Puts the nodes of ONNX's standard domain into a graph.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

bool is_supported(std::string_view type);

/// The attributes that hold the graphs of a supported operator, in the order of `Node::bodies`.
std::span<const std::string_view> body_names(std::string_view type);

/// Adds the nodes and constants that compute what `node` means as a `type` of `opset`. Throws
/// `Unsupported` for a form that has no equivalent.
void add_node(graph::Graph& graph, graph::Node node, std::string_view type, int64_t opset);

/// Throws if the value is a constant already.
void define_constant(graph::Graph& graph, graph::ValueId value, const Tensor& data);

}  // namespace stridewise::formats::onnx
