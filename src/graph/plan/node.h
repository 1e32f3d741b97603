// The engine's side of graph/operator.h.

#pragma once

#include <limits>

#include "graph/plan/builder.h"
#include "runtime/recent_cache.h"

namespace stridewise::graph {

/// What each node's plans share, for as long as the graph lives.
struct SharedObjects : RecentCache<const Node*, void> {
  SharedObjects() : RecentCache(std::numeric_limits<size_t>::max()) {}
};

/// Adds the node's steps, and places its outputs: row-major ones if `row_major` is set. Its inputs
/// must have been placed. If this throws, it has placed nothing.
void plan_node(const Node& node, bool row_major, SharedObjects& shared, PlanBuilder& builder);

}  // namespace stridewise::graph
