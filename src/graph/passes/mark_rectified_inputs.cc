// Half of what comes out of a ReLU or more is zero. That makes a direct layer quicker, and makes
// Winograd's guard refuse small windows, so a layer should know before it chooses.

#include <algorithm>
#include <vector>

#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

bool rectifies(const Graph& graph, const Node& node) {
  const std::optional<Activation> activation = activation_of(graph, node);
  return activation && activation->kind == Activation::Kind::clip && activation->alpha == 0;
}

}  // namespace

void mark_rectified_inputs(Graph& graph) {
  std::vector<bool> rectified(graph.values.size());
  const auto is_rectified = [&](ValueId value) -> bool { return rectified[value]; };
  for (Node& node : graph.nodes) {
    if (node.op == Op::Conv) {
      std::any_cast<ConvAttributes&>(node.options).is_rectified = is_rectified(node.inputs[0]);
    } else if (node.op == Op::Concat) {
      rectified[node.outputs[0]] = std::ranges::all_of(node.inputs, is_rectified);
    } else if (node.op == Op::Pad) {
      rectified[node.outputs[0]] = is_rectified(node.inputs[0]);
    } else if (node.op == Op::Mul) {
      rectified[node.outputs[0]] = std::ranges::any_of(node.inputs, is_rectified);
    } else if (rectifies(graph, node)) {
      rectified[node.outputs[0]] = true;
    }
  }
}

}  // namespace stridewise::graph
