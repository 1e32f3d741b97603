// Graph, and how it becomes a Network.

#include <algorithm>
#include <set>

#include "ascend/ge/boundary.h"
#include "ascend/ge/network.h"
#include "core/fail.h"

namespace stridewise::graph_mode {
namespace {

void add_outputs(Node& node, std::vector<Outlet>& outputs) {
  for (const Ports::Port& port : node.outputs.list) {
    outputs.push_back({&node, port.name});
  }
}

void gather_members(GraphState& graph) {
  std::set<std::string_view> names;
  const auto add = [&](Node* node) {
    if (!graph.wiring.try_emplace(node, node->wiring).second) {
      return;
    }
    if (!names.insert(node->name).second) {
      graph.invalid_because = concatenate("two nodes are called '", node->name, "'");
    }
    graph.members.push_back(node);
  };

  for (const ge::Operator& start : graph.starts) {
    add(&Access::node_of(start));
  }
  for (size_t next = 0; next < graph.members.size();) {
    const Node& node = *graph.members[next++];
    std::for_each(node.followers.begin(), node.followers.end(), add);
    for (Node* source : node.wiring.predecessors()) {
      add(source);
    }
  }
}

Node& member(const GraphState& graph, const ge::Operator& handle) {
  Node& node = Access::node_of(handle);
  if (!graph.wiring.contains(&node)) {
    fail(node.description(), " was not connected to the graph's inputs at SetInputs");
  }
  return node;
}

// Depth first, on a stack of its own, since a graph may be deeper than the thread's.
std::map<const Node*, Node*> copy_in_running_order(const GraphState& graph, Network& network) {
  std::map<const Node*, Node*> copies;  // Null while a node waits for its predecessors.
  std::vector<std::pair<Node*, std::vector<Node*>>> path = {
      {nullptr, {graph.members.rbegin(), graph.members.rend()}}};
  const Node* on_cycle = nullptr;

  while (path.size() > 1 || !path[0].second.empty()) {
    auto& [node, awaited] = path.back();
    if (awaited.empty()) {
      copies[node] = &network.nodes.emplace_back(*node);
      copies[node]->wiring = graph.wiring.at(node);
      path.pop_back();
      continue;
    }

    Node* next = awaited.back();
    awaited.pop_back();
    if (copies.try_emplace(next).second) {
      path.emplace_back(next, graph.wiring.at(next).predecessors());
    } else if (copies[next] == nullptr) {
      on_cycle = next;
    }
  }

  network.on_cycle = copies[on_cycle];
  return copies;
}

// By index, unless all are left at their default of 0.
std::vector<Node*> in_feeding_order(const std::vector<Node*>& data) {
  const auto index_of = [](const Node* node) {
    const auto* index = node->attribute<int64_t>("index");
    if (index == nullptr && node->attributes.contains("index")) {
      fail(node->description(), ": attribute 'index' must be an integer");
    }
    return index != nullptr ? *index : 0;
  };
  if (std::ranges::all_of(data, [&](const Node* node) { return index_of(node) == 0; })) {
    return data;
  }

  std::vector<Node*> ordered(data.size());
  for (Node* node : data) {
    const int64_t index = index_of(node);
    if (index < 0 || index >= std::ssize(data) || ordered[index] != nullptr) {
      fail(node->description(), " has index ", index, ", but the indices of the graph's ",
           data.size(), " Data nodes must be 0 to ", data.size() - 1, ", each once, or else all 0");
    }
    ordered[index] = node;
  }
  return ordered;
}

void add_loose_ends(Network& network) {
  std::set<const Node*> followed;
  for (const Node& node : network.nodes) {
    for (const Node* source : node.wiring.predecessors()) {
      followed.insert(source);
    }
  }
  for (Node& node : network.nodes) {
    if (!followed.contains(&node) && !node.has_effects()) {
      add_outputs(node, network.outputs);
      network.targets.push_back(&node);
    }
  }
}

}  // namespace

Network GraphState::network() const {
  if (!invalid_because.empty()) {
    fail("graph '", name, "' is not valid: ", invalid_because);
  }

  Network network;
  const std::map<const Node*, Node*> copies = copy_in_running_order(*this, network);
  for (Node& node : network.nodes) {
    for (auto& [input, source] : node.wiring.sources) {
      source.node = copies.at(source.node);
    }
    for (Node*& source : node.wiring.controls) {
      source = copies.at(source);
    }
  }

  for (const Node* node : members) {
    if (node->is_data()) {
      network.inputs.push_back(copies.at(node));
    } else if (node->is_variable()) {
      network.variables.push_back(copies.at(node));
    } else if (node->has_effects()) {
      network.targets.push_back(copies.at(node));
    }
  }
  network.inputs = in_feeding_order(network.inputs);

  for (const Outlet& output : outputs) {
    network.outputs.push_back({copies.at(output.node), output.name});
  }
  for (const Node* target : targets) {
    network.targets.push_back(copies.at(target));
  }
  if (outputs.empty() && targets.empty()) {
    add_loose_ends(network);
  }
  return network;
}

Network GraphState::running_network() const {
  Network copy = network();
  if (copy.on_cycle != nullptr) {
    fail("graph '", name, "' has a cycle through ", copy.on_cycle->description());
  }
  return copy;
}

}  // namespace stridewise::graph_mode

namespace ge {

using namespace stridewise::graph_mode;
using stridewise::fail;

Graph::Graph(const char* name) : state_(std::make_shared<GraphState>()) {
  state_->name = Text(name).characters;
}

Graph& Graph::SetInputs(const std::vector<Operator>& inputs) {
  GraphState& graph = *state_;
  graph.members.clear();
  graph.wiring.clear();
  graph.outputs.clear();
  graph.targets.clear();
  graph.starts.clear();

  for (const Operator& input : inputs) {
    warn_on_failure("SetInputs", [&] {
      const Node& node = Access::node_of(input);
      if (!node.is_data() && !node.is_variable() && !node.inputs.list.empty()) {
        fail(node.description(), " is skipped, since it is not Data and has inputs");
      }
      graph.starts.push_back(input);
    });
  }

  graph.invalid_because =
      graph.starts.empty() ? "SetInputs got no Data node, nor any node without inputs" : "";
  gather_members(graph);
  return *this;
}

bool Graph::IsValid() const {
  return state_->invalid_because.empty();
}

Graph& Graph::SetOutputs(const std::vector<Operator>& outputs) {
  state_->outputs.clear();
  for (const Operator& output : outputs) {
    warn_on_failure("SetOutputs", [&] { add_outputs(member(*state_, output), state_->outputs); });
  }
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, std::vector<size_t>>>& outputs) {
  state_->outputs.clear();
  for (const auto& output : outputs) {
    if (output.second.empty()) {
      warn_on_failure("SetOutputs",
                      [&] { add_outputs(member(*state_, output.first), state_->outputs); });
    }

    for (const size_t index : output.second) {
      warn_on_failure("SetOutputs", [&] {
        Node& node = member(*state_, output.first);
        if (index >= node.outputs.list.size()) {
          fail(node.description(), " has no output ", index);
        }
        state_->outputs.push_back({&node, node.outputs.list[index].name});
      });
    }
  }
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, AscendString>>& outputs) {
  warn_on_failure("SetOutputs", [&] {
    std::vector<Outlet> outlets;
    for (const auto& [handle, name] : outputs) {
      Node& node = member(*state_, handle);
      if (name.GetLength() == 0) {
        add_outputs(node, outlets);
      } else if (node.outputs.find(name.GetString()) != nullptr) {
        outlets.push_back({&node, name.GetString()});
      } else {
        fail(node.description(), " has no output '", name.GetString(), "'");
      }
    }
    state_->outputs = std::move(outlets);
  });
  return *this;
}

Graph& Graph::SetTargets(const std::vector<Operator>& targets) {
  state_->targets.clear();
  for (const Operator& target : targets) {
    warn_on_failure("SetTargets", [&] { state_->targets.push_back(&member(*state_, target)); });
  }
  return *this;
}

graphStatus Graph::AddOp(const Operator& node) {
  return guard("AddOp", [&] {
    const std::string& name = Access::node_of(node).name;
    if (!state_->recorded.try_emplace(name, node).second) {
      fail("a node called '", name, "' has been added already");
    }
  });
}

graphStatus Graph::FindOpByName(Text name, Operator& node) const {
  const auto entry = state_->recorded.find(name.characters);
  if (entry == state_->recorded.end()) {
    return GRAPH_FAILED;
  }
  node = entry->second;
  return GRAPH_SUCCESS;
}

graphStatus Graph::FindOpByType(Text type, std::vector<Operator>& nodes) const {
  nodes.clear();
  for (const auto& [name, node] : state_->recorded) {
    if (Access::node_of(node).type == type.characters) {
      nodes.push_back(node);
    }
  }
  return GRAPH_SUCCESS;
}

graphStatus Graph::GetAllOpName(std::vector<AscendString>& names) const {
  names.clear();
  for (const auto& [name, node] : state_->recorded) {
    names.push_back(as_portable(name));
  }
  return GRAPH_SUCCESS;
}

graphStatus Graph::GetName(AscendString& name) const {
  name = as_portable(state_->name);
  return GRAPH_SUCCESS;
}

}  // namespace ge
