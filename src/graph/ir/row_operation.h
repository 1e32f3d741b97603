// An element-wise node as a kernel over rows of float32, from which passes make formulas and
// tables.

#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "graph/ir/graph.h"
#include "graph/ir/schema.h"
#include "kernels/map/map.h"

namespace stridewise::graph {

/// Integers and truths are held as float32 too, and 16-bit floats are not rounded on the way.
struct RowOperation {
  kernels::MapKernel kernel;
  std::vector<ValueId> operands;
  kernels::MapConstants constants = {};
};

inline std::optional<RowOperation> row_operation_of(const Graph& graph, const Node& node) {
  const auto find = schema_of(node.op).row_operation;
  return find != nullptr ? find(graph, node) : std::nullopt;
}

/// The element of a constant that has just one, unless it might add axes to the node's result.
inline std::optional<float> number_in(const Graph& graph, const Node& node, ValueId input) {
  const Tensor* data = graph.constant(input);
  if (data == nullptr || data->size() != 1) {
    return std::nullopt;
  }
  const auto has_its_axes = [&](ValueId other) {
    return other != no_value && graph.constant(other) == nullptr &&
           graph.type(other).rank().value_or(0) >= data->rank();
  };
  return std::ranges::any_of(node.inputs, has_its_axes)
             ? std::optional(data->reshape({}).at({}).as<float>())
             : std::nullopt;
}

}  // namespace stridewise::graph
