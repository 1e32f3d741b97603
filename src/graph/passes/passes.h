// Rewrites of a checked graph. Each finds it sorted, typed and without unused nodes, and leaves it
// so.

#pragma once

#include <optional>

#include "graph/ir/graph.h"

namespace stridewise::graph {

/// Checks a front end's graph, and runs the passes that `options` allow on it and on its bodies.
Graph compile(Graph graph, const ModelOptions& options);

/// Replaces nodes whose inputs are all constant with their results, except for those that are
/// `spared`.
void fold_constants(Graph& graph, std::optional<Op> spared = std::nullopt);

/// Has readers skip an Identity and its like. Those that need only a shape skip a DequantizeLinear.
/// No node may have parts yet.
void bypass_copies(Graph& graph);

/// Computes equal sizes, indices and masks once. The nodes must still have their attributes.
void merge_repeats(Graph& graph);

void recognize_activations(Graph& graph);

/// The same for layer normalisation and its root-mean-square form.
void recognize_normalizations(Graph& graph);

/// The same for attention.
void recognize_attention(Graph& graph);

/// Drops the Flatten and the Reshape around a softmax or a batch normalisation of rows.
void unflatten(Graph& graph);

/// Has float16 layers, and what follows them, compute in float32 without rounding in between.
void widen_float16(Graph& graph);

/// Wraps the layers of a network for long, low images in Transposes that swap height and width.
/// Returns whether it did.
bool turn_wide_maps(Graph& graph);

void sink_transposes(Graph& graph);

/// Makes one Transpose of two that lie among Reshapes.
void merge_permutations(Graph& graph);

/// Has nodes that only select elements work on 8-bit ones, and turns any function of one 8-bit
/// tensor into a table.
void propagate_qdq(Graph& graph);

/// Turns a Conv or a product of dequantised tensors into an integer one.
void fuse_quantized(Graph& graph);

/// Has sums and means read 8-bit tensors, and a QLinearConv apply the table and sum that follow it.
void fuse_byte_maps(Graph& graph);

/// Tells each Conv which of its axes an earlier node has padded causally.
void mark_causal_axes(Graph& graph);

/// Tells each Conv whether its input comes from a ReLU.
void mark_rectified_inputs(Graph& graph);

/// Marks the outputs of layers that all their readers are likely to round to bfloat16.
void mark_rounded_values(Graph& graph);

/// Hands a batch normalisation and an activation that follow a Concat of layers to each layer.
void distribute_over_concats(Graph& graph);

/// Moves batch normalisation, and other arithmetic with a constant per channel, into weights.
void fold_channel_scales(Graph& graph);

/// Makes one convolution of several that read one input and are added up. Returns whether it did.
bool merge_branches(Graph& graph);

/// Has a pointwise Conv take an enlarged map, which a Concat joins to others, at its first size.
void convolve_before_resizing(Graph& graph);

/// Has layers add a residual and apply an activation.
void fuse_epilogues(Graph& graph);

/// Has pointwise layers apply the factors of squeeze-and-excite.
void fuse_gates(Graph& graph);

void fuse_pads(Graph& graph);

/// Has each tree of element-wise nodes run as one pass.
void fuse_formulas(Graph& graph);

/// The same only where a tree is a function of one value that `is_source`, and its only reader.
void fuse_formulas_after(Graph& graph, const std::vector<bool>& is_source);

}  // namespace stridewise::graph
