// Operator::InferShapeAndType, which translates the node as a network of its own.

#include "ascend/ge/boundary.h"
#include "ascend/ge/lowering/translation.h"

namespace stridewise::graph_mode {
namespace {

// A constant stays one, since its value may decide a shape. Any other source becomes an input.
void add_source(const Node& node, const Ports::Port& port, Network& network,
                std::vector<ge::Tensor>& fed) {
  const auto edge = node.wiring.sources.find(port.name);
  const Node* original = edge != node.wiring.sources.end() ? edge->second.node : nullptr;
  if (original == nullptr && port.desc.GetShape().GetDims().empty()) {
    return;
  }

  Node& source = network.nodes.emplace_front();
  network.nodes.back().wiring.sources[port.name] = {&source, "y"};
  if (original != nullptr && original->is_constant()) {
    source = *original;
    source.wiring = {};
  } else {
    source.name = port.name;
    source.type = "Data";
    network.inputs.push_back(&source);
    fed.emplace_back(port.desc);
  }
}

std::vector<ge::TensorDesc> inferred_outputs(const Node& node) {
  if (node.is_data()) {
    return {node.outputs.list.size(), declared_desc(node)};
  }

  Network network;
  Node& copy = network.nodes.emplace_back(node);
  copy.wiring = {};
  for (const Ports::Port& port : node.outputs.list) {
    network.outputs.push_back({&copy, port.name});
  }

  std::vector<ge::Tensor> fed;
  for (const Ports::Port& port : node.inputs.list) {
    add_source(node, port, network, fed);
  }

  // No session has chosen a product yet, so no type is ruled out.
  const ascend::Product any = {"", "", /*has_bfloat16=*/true, /*has_narrow_floats=*/true};
  try {
    return translate(network, fed, any).outputs;
  } catch (const Undecided& undecided) {
    fail(node.description(), ": ", undecided.reason, " until the graph runs");
  }
}

void infer(Node& node) {
  const std::vector<ge::TensorDesc> inferred = inferred_outputs(node);
  for (size_t index = 0; index < inferred.size(); ++index) {
    pass_on(inferred[index], node.outputs.list[index].desc);
  }

  for (Node* follower : node.followers) {
    for (const auto& [input, source] : follower->wiring.sources) {
      if (source.node == &node) {
        pass_on(*node.outputs.find(source.name), *follower->inputs.find(input));
      }
    }
  }
}

}  // namespace
}  // namespace stridewise::graph_mode

ge::graphStatus ge::Operator::InferShapeAndType() {
  using namespace stridewise::graph_mode;
  return guard("InferShapeAndType", [&] { infer(Access::node_of(*this)); });
}
