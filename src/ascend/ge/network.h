// What a Graph is a handle to, and the copy of it that is compiled or dumped.

#pragma once

#include <list>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "ascend/ge/node.h"

namespace stridewise::graph_mode {

/// Nodes that point only at each other, and that no client can change.
struct Network {
  Network() = default;
  Network(Network&&) = default;

  /// Each comes after those that it depends on, unless there is a cycle.
  std::list<Node> nodes;
  const Node* on_cycle = nullptr;

  std::vector<Node*> inputs;  ///< The Data nodes, in the order in which they are fed.
  std::vector<Node*> variables;
  std::vector<Outlet> outputs;
  std::vector<Node*> targets;
};

struct GraphState {
  /// The edges that SetInputs found, with the descriptors and attributes that the nodes have now.
  /// Throws if the graph is not valid.
  Network network() const;

  /// The same, except that it also throws if there is a cycle.
  Network running_network() const;

  std::string name;
  std::string invalid_because = "SetInputs has not been called";

  std::vector<ge::Operator> starts;  ///< They keep the members alive.
  std::vector<Node*> members;        ///< Starts first.
  std::map<const Node*, Wiring> wiring;
  std::vector<Outlet> outputs;
  std::vector<Node*> targets;

  ByName<ge::Operator> recorded;

  /// For dumps: the steps that a session planned last. Any session's thread may write it.
  std::mutex plan_mutex;
  std::string plan;
};

}  // namespace stridewise::graph_mode
