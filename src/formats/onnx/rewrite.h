#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "formats/onnx/unsupported.h"
#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

template <class T>
Tensor tensor_of(const std::vector<T>& list) {
  Tensor tensor = Tensor::empty(list.size(), dtype_of<T>());
  std::copy(list.begin(), list.end(), static_cast<T*>(tensor.data()));
  return tensor;
}

template <Element T>
Tensor tensor_of(T scalar) {
  return Tensor::full({}, scalar, dtype_of<T>());
}

/// A node on its way into a graph, and the means to put other nodes around it.
class Rewrite {
 public:
  using ValueId = graph::ValueId;
  using Op = graph::Op;

  /// `type` is what the file calls the node's operator.
  Rewrite(graph::Graph& graph, graph::Node& node, std::string_view type, int64_t opset)
      : graph_(graph), node_(node), type_(type), opset_(opset) {}

  Rewrite in_opset(int64_t other) const { return {graph_, node_, type_, other}; }

  std::string_view type() const { return type_; }
  int64_t opset() const { return opset_; }
  graph::Node& node() const { return node_; }
  graph::Attributes& attributes() const { return node_.attributes; }

  /// Throws if it is left out.
  ValueId input(size_t index) const {
    if (index >= node_.inputs.size() || node_.inputs[index] == graph::no_value) {
      fail("input ", index, " is missing");
    }
    return node_.inputs[index];
  }

  void set_input(size_t index, ValueId value) const {
    node_.inputs.resize(std::max(node_.inputs.size(), index + 1), graph::no_value);
    node_.inputs[index] = value;
  }

  bool has_output(size_t index) const {
    return index < node_.outputs.size() && node_.outputs[index] != graph::no_value;
  }

  /// The data of a value, if the file has given it by now.
  std::optional<Tensor> known(ValueId value) const { return graph_.values[value].constant; }

  /// Removes an attribute, and returns what it held.
  template <class T>
  std::optional<T> take(const std::string& name) const {
    std::optional<T> value = attributes().find<T>(name);
    attributes().erase(name);
    return value;
  }

  /// Sets an attribute that the node's opset lacks, so the file must not have given it.
  void give(const std::string& name, graph::Attributes::Attribute value) const {
    if (attributes().has(name)) {
      refuse_attribute(name);
    }
    attributes().set(name, std::move(value));
  }

  [[noreturn]] void refuse_attribute(std::string_view name) const {
    throw Unsupported("attribute ", name, " of ", type_, " in opset ", opset_);
  }

  template <class T>
  ValueId constant(const T& numbers) const {
    return graph_.add_value(node_.name, tensor_of(numbers));
  }

  /// Adds a node, and returns its outputs.
  std::vector<ValueId> compute_all(Op op, std::vector<ValueId> inputs, int count,
                                   const graph::Attributes& given = {}) const {
    std::vector<ValueId> outputs(count);
    std::ranges::generate(outputs, [&] { return graph_.add_value(node_.name); });
    graph_.nodes.push_back({node_.name, op, std::move(inputs), outputs, given});
    return outputs;
  }

  ValueId compute(Op op, std::vector<ValueId> inputs, const graph::Attributes& given = {}) const {
    return compute_all(op, std::move(inputs), 1, given)[0];
  }

  /// Turns the node itself into another. The attributes that it still has stay.
  void become(Op op, std::vector<ValueId> inputs, const graph::Attributes& given = {}) const {
    node_.op = op;
    node_.inputs = std::move(inputs);
    for (const auto& [name, value] : given) {
      give(name, value);
    }
  }

  /// Passes an output through another node, which has `others` as its further inputs. Each such
  /// node goes before those that were added earlier.
  void pass_output(size_t index, Op op, std::vector<ValueId> others = {},
                   const graph::Attributes& given = {}) const {
    if (has_output(index)) {
      const ValueId between = graph_.add_value(node_.name);
      const ValueId output = std::exchange(node_.outputs[index], between);
      others.insert(others.begin(), between);
      graph_.nodes.push_back({node_.name, op, std::move(others), {output}, given});
    }
  }

 private:
  graph::Graph& graph_;
  graph::Node& node_;
  std::string_view type_;
  int64_t opset_;
};

/// An operator that graphs lack, and what turns its node into one that they have.
struct Restatement {
  std::string_view type;
  void (*restate)(const Rewrite& node);
};

}  // namespace stridewise::formats::onnx
