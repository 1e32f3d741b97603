// The engine's side of graph/operators/planner.h.

#pragma once

#include <unordered_map>

#include "graph/plan/builder.h"
#include "runtime/fork_safe_mutex.h"

namespace stridewise::graph {

/// What each node's plans share, for as long as the graph lives.
class SharedObjects {
 public:
  using Object = std::shared_ptr<const void>;

  /// `make` runs outside the lock, so threads that miss together each make one, and the first
  /// stays.
  Object get(const Node& node, const std::function<Object()>& make);

 private:
  ForkSafeMutex mutex_;
  std::unordered_map<const Node*, Object> objects_;
};

struct NodeSetting {
  bool row_major = false;  ///< Whether the node's outputs must be.
  WeightUse weight_use = WeightUse::repeated;
};

/// Adds the node's steps and places its outputs, unless it is fused and declines. Its inputs must
/// have been placed. If it declines or throws, it has placed nothing.
std::optional<Declined> plan_node(const Node& node, const NodeSetting& setting,
                                  SharedObjects& shared, PlanBuilder& builder);

}  // namespace stridewise::graph
