// Every Pad before a convolution is proposed. Whether the two borders can be one depends on the
// pads, which may arrive at run time, so that is decided in operators/conv_border.cc.

#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

std::optional<Node> fuse_pad(Rewriter& rewriter, const Node& conv) {
  const bool takes_border =
      conv.type == "Conv" || conv.type == "ConvInteger" || conv.type == "QLinearConv";
  const Node* pad = rewriter.producer(input_of(conv, 0), "Pad");
  if (!takes_border || !has_valid_inputs(conv) || pad == nullptr) {
    return std::nullopt;
  }

  // The fill is part of a convolution's plan, and one computed from data would differ in each run.
  const ValueId value = input_of(*pad, 2);
  if (value != no_value && rewriter.constant(value) == nullptr) {
    return std::nullopt;
  }

  Fusion fusion = fusion_of(conv);
  fusion.types = "Pad+" + types_of(conv);
  fusion.pad_attributes = pad->attributes;

  Node fused = fused_node(conv, std::move(fusion), {*pad, conv});
  fused.inputs[0] = input_of(*pad, 0);
  fused.inputs[Fusion::pads] = input_of(*pad, 1);
  fused.inputs[Fusion::pad_value] = value;
  fused.inputs[Fusion::pad_axes] = input_of(*pad, 3);
  return fused;
}

}  // namespace

void fuse_pads(Graph& graph) {
  Rewriter::apply(graph, fuse_pad);
}

}  // namespace stridewise::graph
