#include "graph/passes/activation_patterns.h"
#include "graph/passes/passes.h"

namespace stridewise::graph {
namespace {

std::optional<Node> fuse_activation(Rewriter& rewriter, const Node& last) {
  const std::optional<ActivationPattern> pattern = match_activation(rewriter, last);
  const Node* layer = pattern ? rewriter.layer_before(pattern->x, pattern->readers) : nullptr;
  if (layer == nullptr) {
    return std::nullopt;
  }

  // Weights tell the type and rank of the output. An activation's numbers are only float32.
  const Tensor* w = rewriter.constant(layer->inputs[1]);
  Fusion fusion = fusion_of(*layer);
  if (w == nullptr || w->dtype() == DType::float64 ||
      !pattern->suits(w->dtype(), least_output_rank(*layer, *w)) ||
      fusion.activation != Activation()) {
    return std::nullopt;
  }

  fusion.types = types_of(*layer) + "+" + pattern->name;
  fusion.activation = pattern->activation;
  std::vector<Node> parts = {*layer};
  parts.insert(parts.end(), pattern->nodes.begin(), pattern->nodes.end());
  return fused_node(*layer, std::move(fusion), std::move(parts));
}

}  // namespace

void fuse_activations(Graph& graph) {
  Rewriter::apply(graph, fuse_activation);
}

}  // namespace stridewise::graph
