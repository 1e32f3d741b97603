// The rules of a graph's wiring, apart from what its operators compute.

#pragma once

#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::graph {

/// For errors, as in "node 'stem' (Conv)".
std::string describe(const Graph& graph, const Node& node);

/// Throws unless every operator is supported, every value in use has exactly one source, and no two
/// inputs share a name.
void check_structure(const Graph& graph);

/// Puts each node of a checked graph after those that it reads, and otherwise keeps their order.
/// Throws if there is a cycle.
void sort_nodes(Graph& graph);

/// Gives each output of a sorted graph its type, if it has none.
void infer_output_types(Graph& graph);

/// For each value, how many node inputs and graph outputs name it. The parts of a fused node may be
/// planned in its place, so they count as readers of their constants.
std::vector<int> count_readers(const Graph& graph);

/// Drops the nodes of a sorted graph that no output depends on, and frees unused constants.
void drop_unused(Graph& graph);

}  // namespace stridewise::graph
