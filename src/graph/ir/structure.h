// The rules of a graph's wiring, apart from what its operators compute.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::graph {

/// For errors, as in "node 'stem' (Conv)".
std::string describe(const Graph& graph, const Node& node);

/// The node's own name, or else its first output's.
const std::string& name_of(const Graph& graph, const Node& node);

/// Puts each node after those that it reads, drops the unused ones and parses the rest, in bodies
/// too. Throws unless every value in use has exactly one source, there is no cycle, and no two
/// inputs share a name.
void check_and_sort(Graph& graph);

/// For each value, how many node inputs and graph outputs name it. The parts of a fused node may be
/// planned in its place, so they count as readers of their constants.
std::vector<int> count_readers(const Graph& graph);

/// Whether `flags`, which has an entry for each value, is set for any output of the node.
bool any_output(const Node& node, const std::vector<bool>& flags);

/// For each value of a sorted graph, whether any of `outputs` depends on it.
std::vector<bool> values_behind(const Graph& graph, std::span<const Terminal> outputs);

/// For each value of a sorted graph, whether it can differ between runs with the same shapes.
std::vector<bool> varying_values(const Graph& graph);

/// Drops the nodes of a sorted graph that no output depends on, and frees unused constants.
void drop_unused(Graph& graph);

}  // namespace stridewise::graph
