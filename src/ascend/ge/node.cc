#include "ascend/ge/node.h"

#include <algorithm>
#include <list>
#include <utility>

#include "core/fail.h"

namespace stridewise::graph_mode {

// Edges are followed both ways, so nodes that owned their neighbours would never be freed. Instead
// one family owns all that have been connected, and a family that has joined another owns that one.
struct Family : std::enable_shared_from_this<Family> {
  std::list<Node> nodes;
  std::shared_ptr<Family> joined;
};

namespace {

// The smaller family moves, which keeps both the work and the chains of families short.
void unite(Family* first, Family* second) {
  if (first == second) {
    return;
  }
  if (first->nodes.size() < second->nodes.size()) {
    std::swap(first, second);
  }

  for (Node& node : second->nodes) {
    node.family = first;
  }
  first->nodes.splice(first->nodes.end(), second->nodes);
  second->joined = first->shared_from_this();
}

void add_follower(Node& source, Node& follower) {
  unite(source.family, follower.family);
  source.followers.push_back(&follower);
}

void remove_follower(Node& source, Node& follower) {
  source.followers.erase(std::find(source.followers.begin(), source.followers.end(), &follower));
}

}  // namespace

const ge::TensorDesc* Ports::find(std::string_view name) const {
  const auto port =
      std::find_if(list.begin(), list.end(), [&](const Port& entry) { return entry.name == name; });
  return port == list.end() ? nullptr : &port->desc;
}

ge::TensorDesc* Ports::find(std::string_view name) {
  return const_cast<ge::TensorDesc*>(std::as_const(*this).find(name));
}

std::vector<std::string> Ports::slots(std::string_view name) const {
  const auto count = slot_counts.find(name);
  std::vector<std::string> names;
  while (count != slot_counts.end() && names.size() < count->second) {
    names.push_back(concatenate(name, names.size()));
  }
  return names;
}

std::vector<Node*> Wiring::predecessors() const {
  std::vector<Node*> nodes = controls;
  for (const auto& [input, source] : sources) {
    nodes.push_back(source.node);
  }
  return nodes;
}

std::shared_ptr<Node> make_node(Node description) {
  const auto family = std::make_shared<Family>();
  Node& node = family->nodes.emplace_back(std::move(description));
  node.wiring = {};
  node.followers = {};
  node.family = family.get();
  return {family, &node};
}

void connect(Node& node, std::string_view input, const Outlet& source) {
  const ge::TensorDesc* from = source.node->outputs.find(source.name);
  ge::TensorDesc* to = node.inputs.find(input);
  if (from == nullptr) {
    fail(source.node->description(), " has no output '", source.name, "'");
  }
  if (to == nullptr) {
    fail(node.description(), " has no input '", input, "'");
  }

  Outlet& edge = node.wiring.sources[std::string(input)];
  if (edge.node != nullptr) {
    remove_follower(*edge.node, node);
  }
  edge = source;
  add_follower(*source.node, node);
  pass_on(*from, *to);
}

void connect_control(Node& node, Node& source) {
  std::vector<Node*>& controls = node.wiring.controls;
  if (std::count(controls.begin(), controls.end(), &source) == 0) {
    controls.push_back(&source);
    add_follower(source, node);
  }
}

void disconnect(Node& node) {
  for (Node* source : std::exchange(node.wiring, {}).predecessors()) {
    remove_follower(*source, node);
  }
  for (Node* follower : std::exchange(node.followers, {})) {
    std::erase(follower->wiring.controls, &node);
    std::erase_if(follower->wiring.sources,
                  [&](const auto& edge) { return edge.second.node == &node; });
  }
}

void pass_on(const ge::TensorDesc& source, ge::TensorDesc& input) {
  input.SetShape(source.GetShape());
  Access::infer_type(input, source.GetDataType());
}

ge::TensorDesc declared_desc(const Node& data) {
  const ge::TensorDesc* x = data.inputs.find("x");
  const ge::TensorDesc* y = data.outputs.find("y");
  if (y != nullptr &&
      (x == nullptr || x->GetShape().GetDims().empty() || !y->GetShape().GetDims().empty())) {
    return *y;
  }
  return x != nullptr ? *x : ge::TensorDesc();
}

Node& Access::node_of(const ge::Operator& handle) {
  if (handle.IsEmpty()) {
    fail("an operator is empty");
  }
  return *handle.node_;
}

}  // namespace stridewise::graph_mode
