// Small graphs for tests.

#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "graph/ir/schema.h"
#include "graph/run/preview.h"
#include "graph/run/program.h"
#include "stridewise/copy.h"

namespace stridewise::testing {

/// As in `{{"axis", int64_t{1}}, {"mode", "edge"}, {"pads", graph::Integers{1, 1}}}`.
using AttributeList = std::vector<std::pair<std::string, graph::Attributes::Attribute>>;

class GraphBuilder {
 public:
  using ValueId = graph::ValueId;

  /// Without a shape, it takes any.
  ValueId input(const std::string& name, DType dtype = DType::float32,
                const std::optional<std::vector<Dimension>>& shape = std::nullopt) {
    graph.inputs.push_back({{name, dtype, shape}, graph.add_value(name)});
    return graph.inputs.back().value;
  }

  ValueId constant(const View& data) { return graph.add_value(next_name(), copy(data)); }

  /// Adds a node, and returns its first output. The others follow it in number.
  ValueId node(const std::string& type, const std::vector<ValueId>& inputs,
               const AttributeList& attributes = {}, int output_count = 1) {
    const graph::Operator* row = graph::find_operator(type);
    if (row == nullptr) {
      throw std::invalid_argument("no operator is called " + type);
    }
    graph::Node added{"n" + std::to_string(graph.nodes.size()), row->op, inputs, {}};
    for (const auto& [name, attribute] : attributes) {
      added.attributes.set(name, attribute);
    }
    while (std::ssize(added.outputs) < output_count) {
      added.outputs.push_back(graph.add_value(next_name()));
    }
    return graph.nodes.emplace_back(std::move(added)).outputs[0];
  }

  void output(ValueId value) {
    graph.outputs.push_back({{graph.values[value].name, DType::float32, std::nullopt}, value});
  }

  graph::Program compile(const ModelOptions& options = {}) const {
    return graph::Program(graph, options);
  }

  graph::Graph graph;

 private:
  std::string next_name() const { return "v" + std::to_string(graph.values.size()); }
};

/// That of the last stage, which most graphs' only one is.
inline std::shared_ptr<const graph::Plan> last_plan(const graph::Program& program,
                                                    const Model::Inputs& inputs) {
  return program.preview(inputs).stages.back().plan;
}

/// Runs one node on inputs that arrive at run time, with their strides. `std::nullopt` leaves an
/// input out.
inline std::vector<Tensor> run_node(const std::string& type,
                                    const std::vector<std::optional<View>>& inputs,
                                    const AttributeList& attributes = {}, int output_count = 1) {
  GraphBuilder builder;
  std::vector<graph::ValueId> values;
  Model::Inputs named;
  for (const std::optional<View>& input : inputs) {
    const std::string name = "x" + std::to_string(values.size());
    values.push_back(input ? builder.input(name, input->dtype()) : graph::no_value);
    if (input) {
      named.emplace(name, *input);
    }
  }

  const graph::ValueId first = builder.node(type, values, attributes, output_count);
  for (int index = 0; index < output_count; ++index) {
    builder.output(first + index);
  }
  return builder.compile().run(named);
}

}  // namespace stridewise::testing
