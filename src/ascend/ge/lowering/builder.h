// Builds an engine graph a node at a time, and asks the engine for each node's type and shape.
//
// The engine wants channels first. A tensor in another order is transposed on the way into a layer
// and back on the way out, which costs nothing, but would hide neighbours from the passes that fuse
// them. So the builder moves transposes aside as it goes, until those between two layers cancel.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::graph_mode {

using graph::Integers;
using graph::no_value;
using graph::ValueId;

/// The order that undoes `order`.
Dims inverse(const Dims& order);

inline Integers as_list(const Dims& dims) {
  return {dims.begin(), dims.end()};
}

class Builder {
 public:
  /// Gives a source's data, and is called only if that is needed.
  using Read = std::function<Tensor()>;

  struct Setting {
    const char* name;
    graph::Attributes::Attribute value;
  };
  using Settings = std::vector<Setting>;

  /// An input that has this shape now. The port may admit others.
  ValueId input(const Port& port, const Dims& shape, Read read);

  /// A constant that `name` identifies, among all the builders whose recipes are compared.
  ValueId weights(const std::string& name, DType dtype, const Dims& shape, Read read);

  ValueId constant(const View& data);
  ValueId list(const Integers& values);
  ValueId scalar(const Scalar& value, DType dtype);

  void output(const std::string& name, ValueId value);

  /// What plans and errors call the nodes that follow.
  void set_node_name(const std::string& name) { node_name_ = name; }

  /// Throws if the engine refuses the node.
  ValueId node(const std::string& type, const std::vector<ValueId>& inputs,
               const Settings& settings = {});

  /// Axis `i` of the result is axis `order[i]` of `value`.
  ValueId transposed(ValueId value, const Dims& order);

  /// If one of these values is a transpose of this rank, its order.
  std::optional<Dims> transposition(const std::vector<ValueId>& values, int rank) const;

  /// A node whose operands broadcast. It goes before any transpose that made one of them.
  ValueId elementwise(const std::string& type, std::vector<ValueId> operands,
                      const Settings& settings = {});

  ValueId cast(ValueId value, DType to);

  /// Adds axes of size 1, until the value has `rank` and its own begin at `first_axis`.
  ValueId aligned(ValueId value, int rank, int first_axis);

  DType dtype(ValueId value) const { return entries_[value].dtype; }
  Dims shape(ValueId value) const { return entries_[value].shape; }

  /// Computes a value, from whichever sources it depends on.
  Tensor data(ValueId value);
  Integers integers(ValueId value);

  /// Whether the graph depends on the data of this input.
  bool has_read(ValueId input) const { return entries_[input].known.has_value(); }

  /// Builders with the same recipe have the same graph.
  const std::string& recipe() const { return recipe_; }

  graph::Graph finish() &&;

 private:
  struct Entry {
    DType dtype = DType::float32;
    Dims shape{};
    Read read{};
    std::optional<Tensor> known{};
    std::optional<graph::Node> producer{};
    bool is_input = false;
  };

  ValueId add(Entry entry, const std::string& recipe);
  ValueId add_node(graph::Node node, std::string recipe);
  const graph::Node* producer(ValueId value, std::string_view type) const;
  ValueId padded_after_transposing(graph::Node pad, const Dims& order);
  void ask_engine(ValueId value, bool evaluates);

  std::vector<Entry> entries_;  // One for each value, after those that it depends on.
  std::vector<graph::Terminal> inputs_;
  std::vector<graph::Terminal> outputs_;
  std::string node_name_;
  std::string recipe_;
};

}  // namespace stridewise::graph_mode
