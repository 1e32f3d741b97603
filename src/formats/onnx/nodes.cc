#include "formats/onnx/nodes.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/microsoft.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/rewrite.h"
#include "formats/onnx/tensor.h"
#include "formats/onnx/unsupported.h"
#include "graph/ir/schema.h"

namespace stridewise::formats::onnx {
namespace {

/// Files give an element type as a number, with 0 for "not set".
void name_element_types(const Rewrite& node) {
  for (const char* name :
       {"dtype", "output_datatype", "output_dtype", "precision", "stash_type", "to"}) {
    if (const int64_t code = node.take<int64_t>(name).value_or(0); code != 0) {
      node.attributes().set(name, element_type(code));
    }
  }
}

Tensor value_of_constant(const Rewrite& node) {
  if (const auto value = node.take<float>("value_float")) {
    return tensor_of(*value);
  }
  if (const auto value = node.take<int64_t>("value_int")) {
    return tensor_of(*value);
  }
  if (const auto value = node.take<graph::Floats>("value_floats")) {
    return tensor_of(*value);
  }
  if (const auto value = node.take<graph::Integers>("value_ints")) {
    return tensor_of(*value);
  }
  if (node.attributes().has("value_string")) {
    throw Unsupported("element type string");
  }
  Tensor value = node.attributes().get<Tensor>("value");
  node.attributes().erase("value");
  return value;
}

void add_constant(graph::Graph& graph, const Rewrite& node) {
  if (node.node().outputs.size() != 1 || !node.has_output(0)) {
    fail("it must have one output");
  }
  const Tensor value = value_of_constant(node);
  for (const auto& entry : node.attributes()) {
    node.refuse_attribute(entry.first);
  }
  define_constant(graph, node.node().outputs[0], value);
}

/// An attribute that nothing reads was meant to change the result, perhaps as it would in another
/// opset. The engine would take a further input as one of its own, such as a residual.
void refuse_what_onnx_lacks(const Rewrite& node) {
  const graph::Operator& row = graph::schema_of(node.node().op);
  for (const auto& entry : node.attributes()) {
    if (std::ranges::none_of(row.attributes(), [&](const auto& asked) {
          return asked.name == entry.first && !asked.is_extension;
        })) {
      node.refuse_attribute(entry.first);
    }
  }
  for (int index = 0; index < node.node().own_input_count(); ++index) {
    const graph::InputPort* port = row.inputs.find(index);
    if (port != nullptr && port->is_extension && node.node().inputs[index] != graph::no_value) {
      fail("it takes at most ",
           std::ranges::count(row.inputs, false, &graph::InputPort::is_extension), " inputs, got ",
           node.node().inputs.size());
    }
  }
}

// The operators that files have and graphs do not.
constexpr std::string_view constant_type = "Constant";
constexpr Restatement replaced_operators[] = {{"Scatter", restate_scatter},
                                              {"Upsample", restate_upsample}};

const Restatement* restatement_of(const OperatorName& name) {
  const std::span<const Restatement> rows = is_standard(name.domain) ? replaced_operators
                                            : name.domain == microsoft_domain
                                                ? microsoft_operators()
                                                : std::span<const Restatement>();
  const auto row = std::ranges::find(rows, name.type, &Restatement::type);
  return row != rows.end() ? &*row : nullptr;
}

}  // namespace

bool is_supported(const OperatorName& name) {
  const graph::Operator* row = graph::find_operator(name.type);
  return restatement_of(name) != nullptr ||
         (is_standard(name.domain) &&
          (row != nullptr ? !row->has(graph::not_in_onnx) : name.type == constant_type));
}

std::span<const std::string_view> body_names(std::string_view type) {
  const graph::Operator* row = graph::find_operator(type);
  return row != nullptr && row->control_flow != nullptr ? row->control_flow->bodies
                                                        : std::span<const std::string_view>();
}

void add_node(graph::Graph& graph, graph::Node node, const OperatorName& name, int64_t opset) {
  const Rewrite rewrite(graph, node, name.type, opset);
  if (name.type == constant_type) {
    return add_constant(graph, rewrite);
  }

  if (const Restatement* restatement = restatement_of(name)) {
    restatement->restate(rewrite);
  } else {
    node.op = graph::find_operator(name.type)->op;
    restate(rewrite);
  }

  // The passes take a BatchNormalization for a fixed scale and shift.
  if (node.op == graph::Op::BatchNormalization &&
      rewrite.take<int64_t>("training_mode").value_or(0) != 0) {
    node.op = graph::Op::BatchNormalizationTraining;
  }
  refuse_what_onnx_lacks(rewrite);
  name_element_types(rewrite);
  graph.nodes.push_back(std::move(node));
}

void define_constant(graph::Graph& graph, graph::ValueId value, const Tensor& data) {
  if (graph.values[value].constant) {
    fail("value '", graph.values[value].name, "' is defined more than once");
  }
  graph.values[value].constant = data;
}

}  // namespace stridewise::formats::onnx
