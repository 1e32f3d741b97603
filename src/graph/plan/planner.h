// Makes a plan by visiting the nodes in order, which is also how shapes are inferred.

#pragma once

#include <span>
#include <vector>

#include "graph/plan/node.h"

namespace stridewise::graph {

/// The spec that a plan is made for. Strides that make no difference do not show in it.
TensorSpec planned_spec(const View& input);

class Planner {
 public:
  /// For a checked and sorted graph, which must outlive the planner and its plans.
  explicit Planner(const Graph& graph);

  /// Whether a plan depends on the data of the graph's input number `position`.
  bool reads_input(size_t position) const { return is_read_[graph_.inputs[position].value]; }

  /// Many threads may call this at once.
  Plan plan(std::span<const View> inputs) const;

 private:
  void find_values_read();
  void find_row_major_values();
  void add_node(const Node& node, bool is_read, PlanBuilder& builder) const;
  PlanBuilder visit_nodes(std::span<const View> inputs, Homes homes) const;

  const Graph& graph_;
  mutable SharedObjects shared_;

  // One entry per value.
  std::vector<bool> is_read_;  // Planning needs its data.
  std::vector<bool> wants_row_major_;
};

}  // namespace stridewise::graph
