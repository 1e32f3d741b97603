// The engine's side of graph/operators/planner.h.

#pragma once

#include <limits>

#include "graph/plan/builder.h"
#include "runtime/recent_cache.h"

namespace stridewise::graph {

/// What each node's plans share, for as long as the graph lives.
struct SharedObjects : RecentCache<const Node*, void> {
  SharedObjects() : RecentCache(std::numeric_limits<size_t>::max()) {}
};

struct NodeSetting {
  bool row_major = false;       ///< Whether the node's outputs must be.
  bool has_open_sizes = false;  ///< See `NodePlanner::has_open_sizes`.
};

/// Adds the node's steps and places its outputs, unless it is fused and declines. Its inputs must
/// have been placed. If it declines or throws, it has placed nothing.
std::optional<Declined> plan_node(const Node& node, const NodeSetting& setting,
                                  SharedObjects& shared, PlanBuilder& builder);

}  // namespace stridewise::graph
