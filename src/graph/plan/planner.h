// Plans a stage by visiting its nodes in order, which is also how their exact shapes are found.

#pragma once

#include <span>
#include <vector>

#include "graph/plan/node.h"
#include "graph/plan/stages.h"

namespace stridewise::graph {

/// The spec that a plan is made for. Strides that make no difference do not show in it.
TensorSpec planned_spec(const View& input);

class Planner {
 public:
  /// For some outputs of a compiled graph. All three must outlive the planner and its plans.
  Planner(const Graph& graph, std::span<const Terminal> outputs, SharedObjects& shared);

  const std::vector<Stage>& stages() const { return staging_.stages; }

  /// For one of those that is not dynamic. Many threads may call this at once.
  Plan plan(const Stage& stage, std::span<const View> inputs, StepQueue* queue = nullptr) const;

  /// The same plan, made on two threads. Any weights that a size needs in a new form then get
  /// one thread for each layer, so it suits a stage that has been planned before.
  Plan plan_again(const Stage& stage, std::span<const View> inputs) const;

 private:
  void find_row_major_values();
  void add_node(const Node& node, bool is_evaluated, PlanBuilder& builder) const;
  void add_parts(const Node& node, bool is_evaluated, PlanBuilder& builder) const;
  void add_nodes(std::span<const Node* const> nodes, PlanBuilder& builder) const;

  const Graph& graph_;
  const std::span<const Terminal> outputs_;
  SharedObjects& shared_;
  const Staging staging_;
  const WeightUse weight_use_;
  std::vector<bool> wants_row_major_;  // One entry per value.
};

}  // namespace stridewise::graph
