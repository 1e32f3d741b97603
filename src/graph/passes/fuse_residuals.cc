// An Add after a layer becomes its residual. If the Add turns out to broadcast, planning the
// fused node fails and its parts take over.

#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

std::optional<Node> fuse_residual(Rewriter& rewriter, const Node& add) {
  if ((add.type != "Add" && add.type != "Sum") || add.inputs.size() != 2) {
    return std::nullopt;
  }

  for (const int side : {0, 1}) {
    const Node* layer = rewriter.layer_before(add.inputs[side]);
    const ValueId residual = add.inputs[1 - side];
    if (layer == nullptr || input_of(*layer, Fusion::residual) != no_value ||
        residual == no_value) {
      continue;
    }

    Fusion fusion = fusion_of(*layer);
    fusion.types = types_of(*layer) + "+" + add.type;

    Node fused = fused_node(*layer, std::move(fusion), {*layer, add});
    fused.inputs[Fusion::residual] = residual;
    return fused;
  }
  return std::nullopt;
}

}  // namespace

void fuse_residuals(Graph& graph) {
  Rewriter::apply(graph, fuse_residual);
}

}  // namespace stridewise::graph
