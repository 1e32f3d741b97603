// A squeeze-and-excite block ends by multiplying each channel by a factor that depends on the
// image. The pointwise layer that follows can scale its input or its weights as it fetches them.

#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

bool scales_channels(const Graph& graph, const Node& product) {
  return !product.fusion && graph.type(product.inputs[0]).is_one_pixel() !=
                                graph.type(product.inputs[1]).is_one_pixel();
}

// Factors from 0 to 1 cannot make a weight overflow.
bool is_fraction(const Rewriter& rewriter, ValueId gate) {
  const Node* source = rewriter.producer(gate);
  while (source != nullptr && schema_of(source->op).has(selects) &&
         !schema_of(source->op).inputs.begin()->is_variadic) {
    source = rewriter.producer(source->inputs[0]);
  }
  if (source == nullptr || (source->fusion && source->fusion->activates_first)) {
    return false;
  }
  const auto own = schema_of(source->op).activation;
  const Activation::Kind kind =
      (own != nullptr ? own(rewriter.graph(), *source).value_or(Activation())
                      : fused_activation(*source))
          .kind;
  return kind == Activation::Kind::sigmoid || kind == Activation::Kind::hard_sigmoid;
}

bool is_plain_pointwise(const Graph& graph, const Node& layer) {
  const auto& given = layer.options_as<ConvAttributes>();
  const ValueId w = input_of(layer, Role::weights);
  const ValueId bias = input_of(layer, Role::bias);
  return graph.constant(w) != nullptr && (bias == no_value || graph.constant(bias) != nullptr) &&
         is_pointwise(given, graph.type(w)) && given.groups == 1 &&
         graph.type(w).dtype == DType::float32 && !graph.options.strict &&
         input_of(layer, Role::gate) == no_value;
}

Rewritten add_gate(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const Node& product = match.node("product");
  if (input_of(match.last(), Role::residual) == match.value("product")) {
    return Objection{"the product is the layer's residual too"};
  }
  if (graph.type(product.inputs[0]).dtype != DType::float32 ||
      graph.type(product.inputs[1]).dtype != DType::float32) {
    return Objection{"it takes float32"};
  }

  const int gate = graph.type(product.inputs[0]).is_one_pixel() ? 0 : 1;
  if (!is_fraction(rewriter, product.inputs[gate])) {
    return Objection{"the factors do not come from a sigmoid, and might make a weight overflow"};
  }

  Node fused = fused_node(match.last(), match, joined_labels(product, match.last()));
  fused.inputs[0] = product.inputs[1 - gate];
  set_input(fused, Role::gate, product.inputs[gate]);
  return fused;
}

}  // namespace

void fuse_gates(Graph& graph) {
  using namespace patterns;
  const Pattern product = node({Op::Mul}).where(scales_channels).as("product");
  Rewriter::apply(graph, {{fusion_names::gate,
                           node({Op::Conv}, {product}).where(is_plain_pointwise), add_gate}});
}

}  // namespace stridewise::graph
