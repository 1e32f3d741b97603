// The forms in which passes may fuse an element-wise node. Each is empty for a node that has none.

#pragma once

#include <optional>

#include "graph/ir/row_operation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

namespace stridewise::graph {

// As a layer's activation.

template <Activation::Kind Fused>
std::optional<Activation> fuses_as(const Graph& /*graph*/, const Node& node) {
  const auto& function = node.options_as<Unary>();
  return Activation{Fused, static_cast<float>(function.alpha), static_cast<float>(function.beta)};
}

std::optional<Activation> fused_relu(const Graph& graph, const Node& node);
std::optional<Activation> fused_swish(const Graph& graph, const Node& node);
std::optional<Activation> fused_gelu(const Graph& graph, const Node& node);
std::optional<Activation> fused_clip(const Graph& graph, const Node& node);

// As part of a formula.

std::optional<RowOperation> unary_operation(const Graph& graph, const Node& node);
std::optional<RowOperation> prelu_operation(const Graph& graph, const Node& node);
std::optional<RowOperation> clip_operation(const Graph& graph, const Node& node);
std::optional<RowOperation> choice_operation(const Graph& graph, const Node& node);
std::optional<RowOperation> cast_operation(const Graph& graph, const Node& node);
std::optional<RowOperation> binary_operation(Binary function, const Graph& graph, const Node& node);

template <Binary Function>
std::optional<RowOperation> operation_of(const Graph& graph, const Node& node) {
  return binary_operation(Function, graph, node);
}

}  // namespace stridewise::graph
