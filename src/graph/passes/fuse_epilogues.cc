// A layer adds a residual and applies an activation as it stores its results. A convolution can do
// the two in either order.

#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

bool gives_floats(const Graph& /*graph*/, const Node& product) {
  return input_of(product, Role::scale) != no_value;
}

bool gives_sums(const Graph& graph, const Node& product) {
  return !gives_floats(graph, product);
}

// Whether the scale and the bias have a number for each column is known only when planning.
Rewritten add_list(const Graph& graph, const Match& match, Role role, ValueId list) {
  if (graph.type(list).dtype != DType::float32 ||
      graph.type(match.last().outputs[0]).dtype != DType::float32) {
    return Objection{"an integer product scales its sums to float32"};
  }
  const Node& product = match.node("layer");
  Node fused = fused_node(product, match, joined_labels(product, match.last()));
  set_input(fused, role, list);
  return fused;
}

Rewritten add_scale(Rewriter& rewriter, const Match& match) {
  if (rewriter.graph().type(match.value("floats")).dtype != DType::float32) {
    return Objection{"an integer product scales its sums to float32"};
  }
  return add_list(rewriter.graph(), match, Role::scale, match.value("scale"));
}

Rewritten add_bias(Rewriter& rewriter, const Match& match) {
  const Node& product = match.node("layer");
  if (input_of(product, Role::bias) != no_value || input_of(product, Role::residual) != no_value ||
      match.constant("bias").rank() > 1) {
    return Objection{"an integer product takes one list as its bias, before any residual"};
  }
  return add_list(rewriter.graph(), match, Role::bias, match.value("bias"));
}

bool has_only_an_activation(const Graph& /*graph*/, const Node& layer) {
  return fused_activation(layer) != Activation() && input_of(layer, Role::residual) == no_value;
}

bool adds_two_variables(const Graph& graph, const Node& sum) {
  return sum.inputs.size() == 2 && graph.constant(sum.inputs[0]) == nullptr &&
         graph.constant(sum.inputs[1]) == nullptr;
}

// Whether the Add broadcasts is known only when planning.
Rewritten add_residual(Rewriter& /*rewriter*/, const Match& match) {
  const Node& layer = match.node("layer");
  if (input_of(layer, Role::residual) != no_value) {
    return Objection{"the layer has a residual already"};
  }
  if (match.value("residual") == match.value("layer")) {
    return Objection{"the layer's output is added to itself"};
  }

  Node fused = fused_node(layer, match, joined_labels(layer, match.last()), [](Fusion& fusion) {
    fusion.activates_first = fusion.activation != Activation();
  });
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
  const bool is_layer = input_of(host, Role::weights) != no_value;
  if (dtype == DType::float64 || (!is_layer && dtype != DType::float32)) {
    return Objection{concatenate("a fused activation is for float32 sums, not ", dtype)};
  }
  Node fused = fused_node(host, match, joined_labels(host, match.last()),
                          [&](Fusion& fusion) { fusion.activation = *activation; });
  const std::vector<Declined>& later = match.last().declined;
  fused.declined.insert(fused.declined.end(), later.begin(), later.end());
  return fused;
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  using namespace patterns;
  const Pattern sums = node({Op::MatMulInteger}).where(gives_sums).as("layer");
  const Pattern scaled = node({Op::MatMulInteger}).where(gives_floats).as("layer");
  const Pattern any_layer = either({layer(), scaled});
  Rewriter::apply(
      graph, {{fusion_names::product_scale,
               node({Op::Mul}, {node({Op::Cast}, {sums}).as("floats"), any("scale")}), add_scale},
              {fusion_names::product_scale, node({Op::Add}, {scaled, constant("bias")}), add_bias},
              {fusion_names::residual, node({Op::Add, Op::Sum}, {any_layer, any("residual")}),
               add_residual}});

  // A normalisation that no layer precedes, as in DenseNet, serves as one.
  const Pattern host = either(
      {any_layer, node({Op::BatchNormalization, Op::GroupNormalization, Op::InstanceNormalization})
                      .as("layer")});
  fuse_formulas_after(graph, Rewriter::matching_values(graph, host));
  Rewriter::apply(graph, {{fusion_names::activation, activation(host), add_activation}});

  // As in Darknet's blocks. A constant is better off in a formula.
  const Pattern activated = node({Op::Conv}).where(has_only_an_activation).as("layer");
  Rewriter::apply(
      graph, {{fusion_names::residual,
               node({Op::Add, Op::Sum}, {activated, any("residual")}).where(adds_two_variables),
               add_residual}});
}

}  // namespace stridewise::graph
