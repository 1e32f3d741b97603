// Rewrites of a checked graph. Each finds it sorted and without unused nodes, and leaves it so.

#pragma once

#include <string_view>

#include "graph/ir/graph.h"

namespace stridewise::graph {

/// All the passes, in the order in which they help each other.
void optimize(Graph& graph);

/// Replaces nodes whose inputs are all constant with their results, except for those of the type
/// `spared`.
void fold_constants(Graph& graph, std::string_view spared = {});

/// Tells each Conv which of its axes an earlier node has padded causally. It needs folded
/// constants.
void mark_causal_axes(Graph& graph);

/// Turns a Conv between DequantizeLinear and QuantizeLinear into an integer convolution.
void fuse_quantized(Graph& graph);

/// Has a MaxPool or Add between DequantizeLinear and QuantizeLinear work on the codes.
void keep_codes(Graph& graph);

/// Moves batch normalisation, and other arithmetic with a constant per channel, into weights.
void fold_channel_scales(Graph& graph);

void fuse_transposes(Graph& graph);
void fuse_residuals(Graph& graph);
void fuse_activations(Graph& graph);
void fuse_pads(Graph& graph);

}  // namespace stridewise::graph
