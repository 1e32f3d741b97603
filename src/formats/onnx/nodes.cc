#include "formats/onnx/nodes.h"

#include <utility>

#include "formats/onnx/opsets.h"
#include "formats/onnx/rewrite.h"
#include "formats/onnx/tensor.h"
#include "formats/onnx/unsupported.h"
#include "graph/operator.h"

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

Tensor value_of_constant(const graph::Attributes& attributes) {
  if (const auto value = attributes.find<float>("value_float")) {
    return tensor_of(*value);
  }
  if (const auto value = attributes.find<int64_t>("value_int")) {
    return tensor_of(*value);
  }
  if (const auto value = attributes.find<graph::Floats>("value_floats")) {
    return tensor_of(*value);
  }
  if (const auto value = attributes.find<graph::Integers>("value_ints")) {
    return tensor_of(*value);
  }
  if (attributes.has("value_string")) {
    throw Unsupported("element type string");
  }
  return attributes.get<Tensor>("value");
}

}  // namespace

bool is_supported(std::string_view type) {
  return type == "Constant" || type == "Upsample" || graph::find_operator(type) != nullptr;
}

void add_node(graph::Graph& graph, graph::Node node, int64_t opset) {
  const Rewrite rewrite(graph, node);

  if (node.type == "Constant") {
    if (node.outputs.size() != 1 || !rewrite.has_output(0)) {
      fail("it must have one output");
    }
    define_constant(graph, node.outputs[0], value_of_constant(node.attributes));
    return;
  }

  restate(rewrite, opset);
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
