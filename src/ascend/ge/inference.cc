// Operator::InferShapeAndType, which translates the node as a network of its own.
//
// The engine plans only for known sizes, so the node is translated twice, with different stand-ins.
// The sizes of the outputs that differ between the two are unknown too.

#include <algorithm>
#include <optional>

#include "ascend/ge/boundary.h"
#include "ascend/ge/lowering/operation.h"
#include "ascend/ge/lowering/translation.h"
#include "ascend/ge/outline.h"

namespace stridewise::graph_mode {
namespace {

using Descs = std::vector<ge::TensorDesc>;
using Inputs = ByName<ge::TensorDesc>;

// Far wider than windows and strides are, and divisible by every number up to 8.
constexpr int64_t stand_in = 840;

// The format that reaches the readers of an output.
ge::Format format_at(const Outlet& outlet) {
  const Node& node = *outlet.node;
  if (node.is_data() || node.is_variable()) {
    return declared_desc(node).GetFormat();
  }

  const auto inferred = node.inferred_formats.find(outlet.name);
  return preferred(node.outputs.find(outlet.name)->GetFormat(),
                   inferred != node.inferred_formats.end() ? inferred->second : ge::FORMAT_ND);
}

// The inputs that are connected or have a shape.
Inputs inputs_of(const Node& node) {
  Inputs inputs;
  for (const auto& [name, desc] : node.inputs.list) {
    if (!desc.GetShape().GetDims().empty() || node.wiring.sources.contains(name)) {
      inputs[name] = desc;
    }
  }

  for (const auto& [name, source] : node.wiring.sources) {
    ge::TensorDesc& desc = inputs[name];
    desc.SetFormat(preferred(desc.GetFormat(), format_at(source)));
    if (const auto* value = source.node->attribute<ge::Tensor>("value");
        value != nullptr && source.node->is_constant()) {
      pass_on(value->GetTensorDesc(), desc);
    }
  }
  return inputs;
}

ge::Tensor with_unknowns_as(int64_t size, ge::TensorDesc desc) {
  std::vector<int64_t> sizes = desc.GetShape().GetDims();
  std::replace(sizes.begin(), sizes.end(), ge::UNKNOWN_DIM, size);
  desc.SetShape(ge::Shape(sizes));
  return ge::Tensor(desc);
}

Descs translated_outputs(const Node& node, const Inputs& inputs, int64_t unknown_size) {
  Network network;
  Node& copy = network.nodes.emplace_back(node);
  copy.wiring = {};
  for (const Ports::Port& port : node.outputs.list) {
    network.outputs.push_back({&copy, port.name});
  }

  // A constant stays one, since its value may decide a shape. Any other source becomes an input.
  std::vector<ge::Tensor> fed;
  for (const auto& [name, desc] : inputs) {
    Node& source = network.nodes.emplace_front();
    copy.wiring.sources[name] = {&source, "y"};

    const auto edge = node.wiring.sources.find(name);
    if (edge != node.wiring.sources.end() && edge->second.node->is_constant()) {
      source = *edge->second.node;
      source.wiring = {};
    } else {
      source.name = name;
      source.type = "Data";
      network.inputs.push_back(&source);
      fed.push_back(with_unknowns_as(unknown_size, desc));
    }
  }

  // No session has chosen a product yet, so no type is ruled out.
  const ascend::Product any = {"", "", /*has_bfloat16=*/true, /*has_narrow_floats=*/true};
  return translate(network, fed, any).outputs;
}

// It has no outputs if it was refused, or if it took a rank or a value that is not known.
struct Trial {
  Trial(const Node& node, const Inputs& inputs, int64_t unknown_size) {
    try {
      outputs = translated_outputs(node, inputs, unknown_size);
    } catch (const Undecided&) {
      outputs = std::nullopt;
    } catch (const Error& error) {
      refusal = error.what();
    }
  }

  std::optional<Descs> outputs;
  std::string refusal;
};

Descs inferred_outputs(const Node& node) {
  if (node.is_data() || node.is_variable()) {
    return {node.outputs.list.size(), declared_desc(node)};
  }

  // Each output is the variable at the input of its name.
  if (node.has_effects()) {
    Descs outputs;
    for (const Ports::Port& port : node.outputs.list) {
      outputs.push_back(*node.inputs.find(port.name));
    }
    return outputs;
  }

  // Errors quote the sizes at fault, so one that is the same twice is not the stand-ins' doing.
  const Inputs inputs = inputs_of(node);
  const Trial first(node, inputs, stand_in);
  const Trial second(node, inputs, 2 * stand_in);
  if (!first.refusal.empty() && first.refusal == second.refusal) {
    fail(first.refusal);
  }
  if (!first.outputs || !second.outputs) {
    return outline_outputs(node, inputs);
  }

  Descs outputs = *first.outputs;
  for (size_t index = 0; index < outputs.size(); ++index) {
    ge::Shape shape = outputs[index].GetShape();
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
      if (shape.GetDim(axis) != (*second.outputs)[index].GetShape().GetDim(axis)) {
        shape.SetDim(axis, ge::UNKNOWN_DIM);
      }
    }
    outputs[index].SetShape(shape);
  }
  return outputs;
}

void infer(Node& node) {
  const std::vector<ge::TensorDesc> inferred = inferred_outputs(node);
  for (size_t index = 0; index < inferred.size(); ++index) {
    Ports::Port& output = node.outputs.list[index];
    pass_on(inferred[index], output.desc);
    node.inferred_formats[output.name] = inferred[index].GetFormat();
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
