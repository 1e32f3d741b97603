// Exporters spell out attention as two products and a softmax. As one node again, it keeps a block
// of scores in cache.

#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/operators/row.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

bool swaps_heads_and_tokens(const Graph& /*graph*/, const Node& transpose) {
  return transpose.options_as<TransposeAttributes>().order == Dims{0, 2, 1, 3};
}

// A product with constant weights is a layer, and is better off packed.
bool has_varying_operands(const Graph& graph, const Node& product) {
  return !product.fusion && graph.constant(product.inputs[1]) == nullptr;
}

Rewritten make_attention(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  FusedAttentionAttributes options = {1, false};
  if (match.has("scaled")) {
    const Tensor& factor = match.constant("factor");
    if (factor.size() != 1 || factor.rank() > 1) {
      return Objection{"the scores' scale is not one number"};
    }
    const auto number = factor.reshape({}).at({}).as<double>();
    options.scale = match.node("scaled").op == Op::Div ? 1 / number : number;
  }
  if (!are_float32(graph, match, {"q", "k", "v", "factor", "mask"})) {
    return Objection{"it takes float32"};
  }

  Node attention = {.name = match.last().name,
                    .op = Op::FusedAttention,
                    .inputs = {match.value("q"), match.value("k"), match.value("v")},
                    .outputs = {},
                    .options = options};
  if (match.has("mask")) {
    attention.inputs.push_back(match.value("mask"));
  }
  return fused_node(attention, match, "Attention");
}

// PyTorch's exporter multiplies both the queries and the keys by a root of the head's size.
Rewritten take_scale(const Graph& graph, const Match& match, int operand,
                     const std::vector<bool>& varies) {
  const ValueId scale = match.value("scale");
  const std::optional<int> rank = graph.type(scale).rank();
  if (varies[scale] || !rank || *rank > 1 || !are_float32(graph, match, {"x", "scale"})) {
    return Objection{"a scale must be one number that the shapes decide"};
  }

  Node attention = fused_node(match.last(), match, std::string(label_of(match.last())));
  attention.inputs.resize(FusedAttentionAttributes::scale_ports[1] + 1, no_value);
  attention.inputs[operand] = match.value("x");
  attention.inputs[FusedAttentionAttributes::scale_ports[operand]] = scale;
  return attention;
}

Rewritten put_heads_last(Rewriter& /*rewriter*/, const Match& match) {
  Node attention = match.node("attention");
  auto& options = std::any_cast<FusedAttentionAttributes&>(attention.options);
  if (std::exchange(options.puts_heads_last, true)) {
    return Objection{"its heads are last already"};
  }
  return fused_node(attention, match, std::string(label_of(attention)));
}

}  // namespace

void recognize_attention(Graph& graph) {
  using namespace patterns;
  const Pattern products = node({Op::MatMul}, {any("q"), any("k")}).where(has_varying_operands);
  const Pattern scores =
      either({node({Op::Mul, Op::Div}, {products, constant("factor")}).as("scaled"), products});
  const Pattern weights =
      node({Op::Softmax}, {either({node({Op::Add}, {scores, any("mask")}), scores})})
          .where(has_weights_on_last_axis);
  const Pattern transposed = node({Op::Transpose}, {node({Op::FusedAttention}).as("attention")})
                                 .where(swaps_heads_and_tokens);

  Rewriter::apply(
      graph, {{fusion_names::attention,
               node({Op::MatMul}, {weights, any("v")}).where(has_varying_operands), make_attention},
              {fusion_names::attention, transposed, put_heads_last}});

  const std::vector<bool> varies = varying_values(graph);
  const auto scale_of = [&](int operand) {
    return [&varies, operand](Rewriter& rewriter, const Match& match) {
      return take_scale(rewriter.graph(), match, operand, varies);
    };
  };
  const Pattern scaled = node({Op::Mul}, {any("x"), any("scale")});
  Rewriter::apply(graph,
                  {{fusion_names::attention, node({Op::FusedAttention}, {scaled}), scale_of(0)}});
  Rewriter::apply(
      graph, {{fusion_names::attention, node({Op::FusedAttention}, {any(), scaled}), scale_of(1)}});
}

}  // namespace stridewise::graph
