// What an Operator is a handle to.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ascend/ge/include/graph/graph.h"

namespace stridewise::graph_mode {

/// Its tensors are never changed, so copies of a node may share them.
using Attribute =
    std::variant<int64_t, float, bool, ge::DataType, ge::AscendString, ge::Tensor,
                 std::vector<int64_t>, std::vector<uint8_t>, std::vector<float>, std::vector<bool>,
                 std::vector<ge::DataType>, std::vector<ge::AscendString>, std::vector<ge::Tensor>,
                 std::vector<std::vector<int64_t>>>;

template <class Value>
using ByName = std::map<std::string, Value, std::less<>>;

/// A node's inputs, or its outputs.
struct Ports {
  struct Port {
    std::string name;
    ge::TensorDesc desc{};
  };

  /// Null if there is no such port.
  const ge::TensorDesc* find(std::string_view name) const;
  ge::TensorDesc* find(std::string_view name);

  /// The names of a dynamic port's slots.
  std::vector<std::string> slots(std::string_view name) const;

  std::vector<Port> list;
  ByName<uint32_t> slot_counts;
};

/// One output of one node.
struct Outlet {
  Node* node = nullptr;
  std::string name;
};

/// The edges that end at a node.
struct Wiring {
  /// The nodes that they start from, once for each edge.
  std::vector<Node*> predecessors() const;

  ByName<Outlet> sources;  ///< By input.
  std::vector<Node*> controls;
};

struct Family;

struct Node {
  bool is_data() const { return type == "Data"; }
  bool is_constant() const { return type == "Const" || type == "Constant"; }
  bool is_variable() const { return type == "Variable"; }

  /// Such a node runs whether or not an output needs it.
  bool has_effects() const { return type == "Assign" || type == "ApplyMomentum" || type == "Save"; }

  /// Null if the attribute is not set, or is of another kind.
  template <class Value>
  const Value* attribute(std::string_view key) const {
    const auto entry = attributes.find(key);
    return entry == attributes.end() ? nullptr : std::get_if<Value>(&entry->second);
  }

  /// For errors, as in "node 'stem' (Conv2D)".
  std::string description() const { return "node '" + name + "' (" + type + ")"; }

  std::string name;
  std::string type;
  Ports inputs;
  Ports outputs;
  ByName<Attribute> attributes;
  Wiring wiring;

  /// By output. They stay out of the descriptors, where they would overrule a fed tensor's format.
  ByName<ge::Format> inferred_formats;

  // These two mean nothing in a copy.
  std::vector<Node*> followers;  ///< Once for each edge.
  Family* family = nullptr;
};

/// A node that is connected to nothing. The pointer keeps alive all that it ever is connected to.
std::shared_ptr<Node> make_node(Node description);

/// Replaces the input's source. Throws if either port does not exist.
void connect(Node& node, std::string_view input, const Outlet& source);

void connect_control(Node& node, Node& source);
void disconnect(Node& node);

/// Gives a source's shape and type to the descriptor of an input that reads it.
void pass_on(const ge::TensorDesc& source, ge::TensorDesc& input);

/// What a Data node declares. Clients describe its output, its input, both or neither.
ge::TensorDesc declared_desc(const Node& data);

/// The way to what the public handles hide.
struct Access {
  static auto& node(ge::Operator& handle) { return handle.node_; }

  /// Throws if the handle is empty.
  static Node& node_of(const ge::Operator& handle);

  static const auto& state(const ge::Graph& handle) { return handle.state_; }

  /// The type that the client chose, as against one that is the default or was inferred.
  static std::optional<ge::DataType> stated_type(const ge::TensorDesc& desc) {
    return desc.is_type_stated_ ? std::optional(desc.type_) : std::nullopt;
  }
  static void infer_type(ge::TensorDesc& desc, ge::DataType type) { desc.type_ = type; }
};

}  // namespace stridewise::graph_mode
