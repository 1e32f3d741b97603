// Reads constants as one number, or one scale and one shift, for each channel.

#pragma once

#include <optional>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::graph {

struct Affine {
  double scale = 1;
  double shift = 0;
};

/// A layer's bias, or zeros if it has none. Nothing unless it is a constant list of float32.
std::optional<Floats> bias_of(const Graph& graph, const Node& layer, int64_t channels);

/// What a BatchNormalization does. Empty unless it has constants of float32 for these channels.
std::vector<Affine> normalization_map(const Graph& graph, const Node& node, int64_t channels,
                                      int channel_axis);

}  // namespace stridewise::graph
