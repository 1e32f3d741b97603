// Puts a file's nodes into a graph.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "formats/onnx/messages.h"
#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

bool is_supported(const OperatorName& name);

/// The attributes that hold the graphs of a supported operator, in the order of `Node::bodies`.
std::span<const std::string_view> body_names(std::string_view type);

/// Adds the nodes and constants that compute what `node` means as this operator of `opset`. Throws
/// `Unsupported` for a form that has no equivalent.
void add_node(graph::Graph& graph, graph::Node node, const OperatorName& name, int64_t opset);

/// Throws if the value is a constant already.
void define_constant(graph::Graph& graph, graph::ValueId value, const Tensor& data);

}  // namespace stridewise::formats::onnx
