// Some nodes reach the last axis of a tensor by flattening it to rows, and restoring its shape
// afterwards: every softmax before opset 13, and the batch normalisation of LeViT's tokens. The
// detour would hide them from the product that comes before.

#include "graph/operators/options.h"
#include "graph/operators/row.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "ops/normalize/softmax.h"

namespace stridewise::graph {
namespace {

bool flattens_to_rows(const Graph& graph, const Node& flatten) {
  return is_last_axis(flatten.options_as<AxisOption>().axis, graph.type(flatten.inputs[0]));
}

Rewritten unflatten_softmax(Rewriter& /*rewriter*/, const Match& match) {
  Node softmax = match.node("softmax");
  softmax.inputs[0] = match.value("x");
  std::any_cast<SoftmaxOptions&>(softmax.options).axis = -1;
  return softmax;
}

Rewritten unflatten_normalization(Rewriter& rewriter, const Match& match) {
  const int rank = rewriter.graph().type(match.value("x")).rank().value_or(0);
  if (rank < 2) {
    return Objection{"the input is not known to have an axis besides its channels"};
  }
  Node normalization = match.node("normalization");
  normalization.inputs[0] = match.value("x");
  std::any_cast<BatchNormalizationAttributes&>(normalization.options).axis = rank - 1;
  return normalization;
}

}  // namespace

void unflatten(Graph& graph) {
  using namespace patterns;
  const Pattern x = any("x");
  const Pattern rows = node({Op::Flatten}, {x}).where(flattens_to_rows);
  const auto restored = [&](const Pattern& result) {
    return node({Op::Reshape}, {result, node({Op::Shape}, {x}).where(gives_whole_shape).shared()});
  };
  const Pattern softmax =
      node({Op::Softmax, Op::LogSoftmax}, {rows}).where(has_weights_on_last_axis).as("softmax");
  const Pattern normalization = node({Op::BatchNormalization}, {rows}).as("normalization");
  Rewriter::apply(graph, {{"softmax", restored(softmax), unflatten_softmax},
                          {"normalisation", restored(normalization), unflatten_normalization}});
}

}  // namespace stridewise::graph
