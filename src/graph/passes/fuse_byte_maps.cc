// Sums, products and means of quantised tensors, and what a QLinearConv can do to its 8-bit results
// while they are in cache.

#include <cmath>

#include "graph/ir/fusion.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "ops/elementwise/fixed_point.h"

namespace stridewise::graph {
namespace {

constexpr const char* unfit_codec =
    "it takes 8 bits, with a constant positive scale and a zero point for each tensor";

Rewritten make_quantized_arithmetic(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const std::optional<Activation> activation = activation_in(graph, match);
  if (!activation || activation->kind > Activation::Kind::clip) {
    return Objection{"its only activation is a Relu, or a Clip with constant bounds"};
  }
  const auto first = tensor_codec(graph, match.node("a"));
  const auto second = tensor_codec(graph, match.node("b"));
  const auto result = tensor_codec(graph, match.last());
  if (!first || !second || !result) {
    return Objection{unfit_codec};
  }

  const bool clips = activation->kind == Activation::Kind::clip;
  const bool multiplies = match.node("arithmetic").op == Op::Mul;
  kernels::QuantizedArithmetic rule = {*first,
                                       *second,
                                       *result,
                                       clips ? activation->alpha : -INFINITY,
                                       clips ? activation->beta : INFINITY,
                                       multiplies};
  rule.fixed_point = find_fixed_point(rule);
  const Node fused = {
      .name = match.node("arithmetic").name,
      .op = multiplies ? Op::QLinearMul : Op::QLinearAdd,
      .inputs = {match.node("a").inputs[0], match.node("b").inputs[0]},
      .outputs = {},
      .options = ByteMapAttributes{std::make_shared<const ByteMap>(ByteMap{.arithmetic = rule}),
                                   graph.type(match.last().outputs[0]).dtype}};
  return fused_node(
      fused, match,
      clips ? joined_labels(fused, match.node("activation")) : std::string(label_of(fused)));
}

Rewritten make_quantized_mean(Rewriter& rewriter, const Match& match) {
  const auto codec = tensor_codec(rewriter.graph(), match.node("x"));
  if (!codec) {
    return Objection{unfit_codec};
  }
  const Node pool = {.name = match.last().name,
                     .op = Op::QLinearGlobalAveragePool,
                     .inputs = {match.node("x").inputs[0]},
                     .outputs = {},
                     .options = QuantizedMeanAttributes{*codec}};
  return fused_node(pool, match, std::string(label_of(pool)));
}

// For a Lookup or a QLinearAdd. Whether the latter broadcasts is known only when planning.
Rewritten append_byte_map(Rewriter& rewriter, const Match& match) {
  const Node& layer = match.node("layer");
  const Node& last = match.last();
  const ByteMap& next = *last.options_as<ByteMapAttributes>().map;
  ByteMap map = layer.fusion && layer.fusion->byte_map ? *layer.fusion->byte_map : ByteMap();
  if (map.arithmetic || (map.table && next.table)) {
    return Objection{map.arithmetic ? "the layer has a residual already"
                                    : "the layer has a table already"};
  }
  const DType dtype = rewriter.graph().type(last.outputs[0]).dtype;
  if (!std::ranges::all_of(last.inputs,
                           [&](ValueId x) { return rewriter.graph().type(x).dtype == dtype; })) {
    return Objection{"it mixes int8 and uint8"};
  }
  if (match.value("residual") == match.value("layer")) {
    return Objection{"the layer's output is added to itself"};
  }

  map = {next.table ? next.table : map.table, next.arithmetic};
  if (map.arithmetic && last.inputs[0] != match.value("layer")) {
    std::swap(map.arithmetic->first, map.arithmetic->second);
    if (auto& sum = map.arithmetic->fixed_point) {
      std::ranges::reverse(sum->factors);
    }
  }
  Node fused = fused_node(layer, match, joined_labels(layer, last), [&](Fusion& fusion) {
    fusion.byte_map = std::make_shared<const ByteMap>(map);
  });
  if (map.arithmetic) {
    set_input(fused, Role::residual, match.value("residual"));
  }
  return fused;
}

}  // namespace

void fuse_byte_maps(Graph& graph) {
  using namespace patterns;
  const auto dequantized = [](std::string_view name) {
    return node({Op::DequantizeLinear}).as(name).shared();
  };
  const Pattern arithmetic =
      node({Op::Add, Op::Mul}, {dequantized("a"), dequantized("b")}).as("arithmetic");
  Rewriter::apply(
      graph,
      {{"integer arithmetic",
        node({Op::QuantizeLinear}, {either({arithmetic, activation(arithmetic)})}),
        make_quantized_arithmetic},
       {"integer pool", node({Op::GlobalAveragePool}, {dequantized("x")}), make_quantized_mean}});

  const Pattern conv = node({Op::QLinearConv}).as("layer");
  Rewriter::apply(graph, {{fusion_names::activation, node({Op::Lookup}, {conv}), append_byte_map},
                          {fusion_names::residual, node({Op::QLinearAdd}, {conv, any("residual")}),
                           append_byte_map}});
}

}  // namespace stridewise::graph
