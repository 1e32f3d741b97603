#include "graph/passes/passes.h"

namespace stridewise::graph {

void optimize(Graph& graph) {
  // Quantised weights must still be codes when their convolution is found.
  fold_constants(graph, "DequantizeLinear");
  fuse_quantized(graph);
  keep_codes(graph);
  fold_constants(graph);
  mark_causal_axes(graph);

  // In the order in which a layer applies them. Scales may lie on either side of a Transpose.
  fold_channel_scales(graph);
  fuse_transposes(graph);
  fold_channel_scales(graph);
  fuse_residuals(graph);
  fuse_activations(graph);

  // Last, so that a Pad which cannot be fused for some shapes leaves the other fusions whole.
  fuse_pads(graph);
  graph.is_optimized = true;
}

}  // namespace stridewise::graph
