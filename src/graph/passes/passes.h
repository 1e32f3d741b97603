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

void recognize_activations(Graph& graph);
void sink_transposes(Graph& graph);

/// Turns a Conv between DequantizeLinear and QuantizeLinear into an integer convolution.
void fuse_quantized(Graph& graph);

/// Has a MaxPool or Add between DequantizeLinear and QuantizeLinear work on the integers.
void propagate_qdq(Graph& graph);

/// Tells each Conv which of its axes an earlier node has padded causally.
void mark_causal_axes(Graph& graph);

/// Moves batch normalisation, and other arithmetic with a constant per channel, into weights.
void fold_channel_scales(Graph& graph);

/// Has layers add a residual and apply an activation.
void fuse_epilogues(Graph& graph);

void fuse_pads(Graph& graph);

}  // namespace stridewise::graph
