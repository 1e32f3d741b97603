// Exporters leave nodes that change nothing, and each would hide its neighbours from a pattern.

#include <numeric>

#include "graph/ir/schema.h"
#include "graph/ir/structure.h"
#include "graph/passes/passes.h"

namespace stridewise::graph {
namespace {

bool is_copy(const Graph& graph, const Node& node) {
  switch (node.op) {
    case Op::Identity:
      return true;
    case Op::Dropout:  // Its third input may turn training on.
      return node.inputs.size() < 3 && node.outputs.size() == 1;
    case Op::Cast:
      return graph.type(node.inputs[0]).dtype == graph.type(node.outputs[0]).dtype;
    default:
      return false;
  }
}

}  // namespace

void bypass_copies(Graph& graph) {
  // For each value, the earliest that has its elements, and the earliest that has its shape.
  std::vector<ValueId> originals(graph.values.size());
  std::iota(originals.begin(), originals.end(), 0);
  std::vector<ValueId> same_shapes = originals;

  for (Node& node : graph.nodes) {
    for (int index = 0; index < std::ssize(node.inputs); ++index) {
      if (ValueId& input = node.inputs[index]; input != no_value) {
        input =
            use_of(node, index) == Use::measure ? same_shapes[originals[input]] : originals[input];
      }
    }
    if (is_copy(graph, node)) {
      originals[node.outputs[0]] = node.inputs[0];
    } else if (node.op == Op::DequantizeLinear) {
      same_shapes[node.outputs[0]] = node.inputs[0];
    }
  }
  drop_unused(graph);
}

}  // namespace stridewise::graph
