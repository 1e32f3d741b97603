#include "graph/passes/activation_patterns.h"
#include "graph/passes/passes.h"

namespace stridewise::graph {
namespace {

// The node that can apply the activation as it stores its results, if there is one.
const Node* host_of(const Rewriter& rewriter, const ActivationPattern& pattern) {
  // A normalisation that no layer precedes, as in DenseNet. Planning checks that it has float32.
  const Node* normalization =
      rewriter.private_producer(pattern.x, "BatchNormalization", pattern.readers);
  if (normalization != nullptr) {
    return normalization->inputs.size() == 5 && pattern.suits(DType::float32, 1) ? normalization
                                                                                 : nullptr;
  }

  // Weights tell the type and rank of the output. An activation's numbers are only float32.
  const Node* layer = rewriter.layer_before(pattern.x, pattern.readers);
  const Tensor* w = layer != nullptr ? rewriter.constant(layer->inputs[1]) : nullptr;
  const bool suits = w != nullptr && w->dtype() != DType::float64 &&
                     pattern.suits(w->dtype(), least_output_rank(*layer, *w));
  return suits ? layer : nullptr;
}

std::optional<Node> fuse_activation(Rewriter& rewriter, const Node& last) {
  const std::optional<ActivationPattern> pattern = match_activation(rewriter, last);
  const Node* host = pattern ? host_of(rewriter, *pattern) : nullptr;
  if (host == nullptr || fusion_of(*host).activation != Activation()) {
    return std::nullopt;
  }

  Fusion fusion = fusion_of(*host);
  fusion.types = types_of(*host) + "+" + pattern->name;
  fusion.activation = pattern->activation;
  std::vector<Node> parts = {*host};
  parts.insert(parts.end(), pattern->nodes.begin(), pattern->nodes.end());
  return fused_node(*host, std::move(fusion), std::move(parts));
}

}  // namespace

void fuse_activations(Graph& graph) {
  Rewriter::apply(graph, fuse_activation);
}

}  // namespace stridewise::graph
