#include "graph/ir/inference.h"

#include "core/fail.h"
#include "core/shape.h"
#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"

namespace stridewise::graph {
namespace {

std::vector<Forecast> forecast_by_rules(const Node& node, int index,
                                        const std::vector<Forecast>& inputs) {
  const Graph& body = node.bodies[index];
  Forecasts forecasts(body);
  forecasts.set_inputs(inputs);
  for (const Node& inner : body.nodes) {
    forecasts.infer(inner);
  }
  return forecasts.outputs();
}

// A node that cannot run is no fault yet, since it may lie in a branch that is never taken.
PartialShape shape_if_any(const Inference& node, int output) {
  try {
    return schema_of(node.node().op).shape(node, output);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<TensorType> output_types(const Inference& node) {
  const Operator& row = schema_of(node.node().op);
  if (row.control_flow != nullptr) {
    return row.control_flow->outputs(node);
  }

  std::vector<TensorType> types(node.node().outputs.size());
  for (int index = 0; index < std::ssize(types); ++index) {
    types[index] = {row.type(node, index), shape_if_any(node, index)};
  }
  return types;
}

}  // namespace

DType type_of_first(const Inference& node, int /*output*/) {
  return node.input(0).dtype;
}

PartialShape shape_of_first(const Inference& node, int /*output*/) {
  return node.input(0).shape;
}

Forecasts::Forecasts(const Graph& graph, BodyForecaster bodies)
    : graph_(graph), bodies_(bodies ? std::move(bodies) : forecast_by_rules) {}

Forecast Forecasts::of(ValueId value) const {
  if (const Tensor* constant = graph_.constant(value)) {
    return Forecast::of(*constant);
  }
  const auto learnt = learnt_.find(value);
  return learnt != learnt_.end() ? learnt->second : Forecast{graph_.type(value)};
}

void Forecasts::set(ValueId value, Forecast forecast) {
  learnt_.insert_or_assign(value, std::move(forecast));
}

void Forecasts::set_inputs(const std::vector<Forecast>& inputs) {
  for (size_t position = 0; position < inputs.size(); ++position) {
    set(graph_.inputs[position].value, inputs[position]);
  }
}

std::vector<Forecast> Forecasts::outputs() const {
  std::vector<Forecast> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const Terminal& output : graph_.outputs) {
    outputs.push_back(of(output.value));
  }
  return outputs;
}

void Forecasts::infer(const Node& node) {
  // The parts hold for every shape, and the fused node only for some.
  if (!parts_of(node).empty()) {
    for (const Node& part : parts_of(node)) {
      infer(part);
    }
    return;
  }

  std::vector<TensorType> types;
  try {
    types = output_types(Inference(*this, node));
  } catch (const Error& error) {
    fail(describe(graph_, node), ": ", error.what());
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index] != no_value) {
      set(node.outputs[index], {types[index]});
    }
  }
}

std::optional<Dims> Inference::integers(int index) const {
  const std::optional<View> list = data(index);
  if (!list || list->size() > max_rank) {
    return std::nullopt;
  }

  Dims entries;
  for_each_index(list->shape(),
                 [&](const Dims& place) { entries.push_back(list->at(place).as<int64_t>()); });
  return entries;
}

std::optional<int64_t> Inference::length(int index) const {
  const PartialShape shape = input(index).shape;
  return is_complete(shape) ? std::optional(element_count(*shape)) : std::nullopt;
}

std::vector<TensorType> Inference::body_inputs(int index, ControlFlow::Turn turn) const {
  const ControlFlow& control_flow = *schema_of(node_.op).control_flow;
  std::vector<TensorType> types = control_flow.body_inputs(*this, turn);
  const auto declared = std::ssize(node_.bodies[index].inputs) - node_.capture_count;
  if (declared != std::ssize(types)) {
    fail(control_flow.bodies[index], " must have ", types.size(), " inputs, got ", declared);
  }
  return types;
}

std::vector<TensorType> Inference::body(int index) const {
  std::vector<Forecast> inputs;
  for (const TensorType& type : body_inputs(index, ControlFlow::Turn::first)) {
    inputs.push_back({type});
  }
  for (const ValueId captured : node_.captures()) {
    inputs.push_back(forecasts_.of(captured));
  }

  std::vector<TensorType> types;
  for (const Forecast& output : forecasts_.bodies_(node_, index, inputs)) {
    types.push_back(output.type);
  }
  return types;
}

void infer_types(Graph& graph, const Node& node) {
  for (const Node& part : parts_of(node)) {
    infer_types(graph, part);
  }
  if (!parts_of(node).empty()) {
    return;
  }

  Forecasts forecasts(graph);
  forecasts.infer(node);
  for (const ValueId output : node.outputs) {
    if (output != no_value) {
      graph.values[output].type = forecasts.of(output).type;
    }
  }
}

TensorType infer_type(Op op, const std::vector<TensorType>& inputs, Attributes attributes) {
  Graph graph;
  Node node = {"", op, {}, {graph.add_value("")}, std::move(attributes)};
  for (const TensorType& type : inputs) {
    node.inputs.push_back(graph.add_value(""));
    graph.values.back().type = type;
  }
  parse_node(node);
  infer_types(graph, node);
  return graph.type(node.outputs[0]);
}

void infer_types(Graph& graph) {
  for (Value& value : graph.values) {
    if (value.constant) {
      value.type = TensorType::of(*value.constant);
    }
  }
  for (const Node& node : graph.nodes) {
    infer_types(graph, node);
  }
}

}  // namespace stridewise::graph
