// A layer adds a residual and then applies an activation, as it stores its results.

#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

// Whether the Add broadcasts is known only when planning.
Rewritten add_residual(Rewriter& /*rewriter*/, const Match& match) {
  const Node& layer = match.node("layer");
  if (input_of(layer, Role::residual) != no_value) {
    return Objection{"the layer has a residual already"};
  }
  if (match.value("residual") == match.value("layer")) {
    return Objection{"the layer's output is added to itself"};
  }

  Node fused = fused_node(layer, match, joined_labels(layer, match.last()));
  set_input(fused, Role::residual, match.value("residual"));
  return fused;
}

Rewritten add_activation(Rewriter& rewriter, const Match& match) {
  const Node& host = match.node("layer");
  const DType dtype = rewriter.graph().type(match.value("layer")).dtype;
  const std::optional<Activation> activation = activation_in(rewriter.graph(), match);
  if (!activation) {
    return Objection{unfit_activation};
  }
  if (fused_activation(host) != Activation()) {
    return Objection{"the layer has an activation already"};
  }
  if (dtype == DType::float64 || (host.op == Op::BatchNormalization && dtype != DType::float32)) {
    return Objection{concatenate("a fused activation is for float32 sums, not ", dtype)};
  }
  return fused_node(host, match, joined_labels(host, match.last()),
                    [&](Fusion& fusion) { fusion.activation = *activation; });
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  using namespace patterns;
  Rewriter::apply(graph, {{fusion_names::residual,
                           node({Op::Add, Op::Sum}, {layer(), any("residual")}), add_residual}});

  // A normalisation that no layer precedes, as in DenseNet, serves as one.
  const Pattern host = either({layer(), node({Op::BatchNormalization}).as("layer")});
  Rewriter::apply(graph, {{fusion_names::activation, activation(host), add_activation}});
}

}  // namespace stridewise::graph
