#include "formats/onnx/nodes.h"

#include <utility>

#include "formats/onnx/opsets.h"
#include "formats/onnx/rewrite.h"
#include "formats/onnx/tensor.h"
#include "formats/onnx/unsupported.h"
#include "graph/operators/operator.h"

namespace stridewise::formats::onnx {
namespace {

/// Files give an element type as a number, with 0 for "not set".
void name_element_types(const Rewrite& node) {
  for (const char* name : {"dtype", "output_dtype", "precision", "stash_type", "to"}) {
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

/// One that nothing reads was meant to change the result, perhaps as it would in another opset.
void refuse_unread_attributes(const Rewrite& node) {
  const graph::Operator* reader = graph::find_operator(node.node().type);
  for (const auto& [name, value] : node.attributes()) {
    if (reader == nullptr || !reader->takes(name)) {
      node.refuse_attribute(name);
    }
  }
}

}  // namespace

bool is_supported(std::string_view type) {
  return type == "Constant" || type == "Upsample" || graph::find_operator(type) != nullptr;
}

void add_node(graph::Graph& graph, graph::Node node, int64_t opset) {
  const Rewrite rewrite(graph, node, opset);

  if (node.type == "Constant") {
    if (node.outputs.size() != 1 || !rewrite.has_output(0)) {
      fail("it must have one output");
    }
    const Tensor value = value_of_constant(rewrite);
    refuse_unread_attributes(rewrite);
    define_constant(graph, node.outputs[0], value);
    return;
  }

  restate(rewrite);
  refuse_unread_attributes(rewrite);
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
