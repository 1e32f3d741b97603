#pragma once

#include <algorithm>
#include <initializer_list>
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
  using Settings = std::initializer_list<std::pair<const char*, graph::Attributes::Attribute>>;

  Rewrite(graph::Graph& graph, graph::Node& node, int64_t opset)
      : graph_(graph), node_(node), opset_(opset) {}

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
    throw Unsupported("attribute ", name, " of ", node_.type, " in opset ", opset_);
  }

  template <class T>
  ValueId constant(const T& numbers) const {
    return graph_.add_value(node_.name, tensor_of(numbers));
  }

  /// Adds a node, and returns its output.
  ValueId compute(const char* type, std::vector<ValueId> inputs, Settings settings = {}) const {
    const ValueId output = graph_.add_value(node_.name);
    add(type, std::move(inputs), output, settings);
    return output;
  }

  /// Passes an output through another node, which has `second` as its other input.
  void pass_output(size_t index, const char* type, ValueId second, Settings settings = {}) const {
    if (has_output(index)) {
      const ValueId between = graph_.add_value(node_.name);
      add(type, {between, second}, std::exchange(node_.outputs[index], between), settings);
    }
  }

 private:
  void add(const char* type, std::vector<ValueId> inputs, ValueId output, Settings settings) const {
    graph_.nodes.push_back({node_.name, type, std::move(inputs), {output}, {}});
    for (const auto& [name, value] : settings) {
      graph_.nodes.back().attributes.set(name, value);
    }
  }

  graph::Graph& graph_;
  graph::Node& node_;
  int64_t opset_;
};

}  // namespace stridewise::formats::onnx
