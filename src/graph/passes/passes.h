// Rewrites of a checked graph. Each finds it sorted and without unused nodes, and leaves it so.

#pragma once

#include <string_view>

#include "graph/graph.h"

namespace stridewise::graph {

/// All the passes, in the order in which they help each other.
void optimize(Graph& graph);

/// Replaces nodes whose inputs are all constant with their results, except for those of the type
/// `spared`.
void fold_constants(Graph& graph, std::string_view spared = {});

}  // namespace stridewise::graph
