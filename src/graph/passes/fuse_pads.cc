// Every Pad before a convolution is proposed. Whether the two borders can be one depends on the
// pads, which may arrive at run time, so that is decided in operators/conv_border.cc.

#include "graph/operators/options.h"
#include "graph/operators/pad.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

// The fill is part of a convolution's plan, and one computed from data would differ in each run.
Rewritten add_border(Rewriter& rewriter, const Match& match) {
  constexpr PadInputs inputs;
  const Node& pad = match.node("pad");
  if (input_of(match.last(), Role::gate) != no_value) {
    return Objection{"a layer with a gate takes no border"};
  }
  const ValueId fill = pad.input(inputs.value);
  if (fill != no_value && rewriter.graph().constant(fill) == nullptr) {
    return Objection{"the Pad's fill is not constant"};
  }

  Node fused =
      fused_node(match.last(), match, joined_labels(pad, match.last()),
                 [&](Fusion& fusion) { fusion.border = pad.options_as<PadAttributes>().mode; });
  fused.inputs[0] = pad.inputs[0];
  set_input(fused, Role::border_pads, pad.input(inputs.pads));
  set_input(fused, Role::border_fill, fill);
  set_input(fused, Role::border_axes, pad.input(inputs.axes));
  return fused;
}

}  // namespace

void fuse_pads(Graph& graph) {
  using namespace patterns;
  const Pattern padded =
      node({Op::Conv, Op::ConvInteger, Op::QLinearConv}, {node({Op::Pad}).as("pad").shared()});
  Rewriter::apply(graph, {{fusion_names::border, padded, add_border}});
}

}  // namespace stridewise::graph
