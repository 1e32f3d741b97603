#include "ascend/ge/lowering/translation.h"

#include <algorithm>
#include <set>

#include "ascend/ge/lowering/operation.h"
#include "ascend/ge/lowering/tensors.h"
#include "ascend/ge/values.h"
#include "core/shape.h"
#include "graph/ir/backwards.h"

namespace stridewise::graph_mode {
namespace {

std::set<const Node*> with_ancestors(const Network& network, std::set<const Node*> nodes) {
  for (const Node& node : graph::Backwards(network.nodes)) {
    if (nodes.contains(&node)) {
      const std::vector<Node*> sources = node.wiring.predecessors();
      nodes.insert(sources.begin(), sources.end());
    }
  }
  return nodes;
}

std::set<const Node*> needed_nodes(const Network& network) {
  std::set<const Node*> ends(network.targets.begin(), network.targets.end());
  for (const Outlet& output : network.outputs) {
    ends.insert(output.node);
  }
  return with_ancestors(network, std::move(ends));
}

void check_range(const ge::TensorDesc& declared, const Dims& shape) {
  std::vector<std::pair<int64_t, int64_t>> range;
  declared.GetShapeRange(range);
  if (range.empty()) {
    return;
  }
  if (std::ssize(range) != shape.size()) {
    fail("its shape range has rank ", range.size(), ", but it is fed shape ", shape);
  }

  for (int axis = 0; axis < shape.size(); ++axis) {
    const auto [least, most] = range[axis];
    if (shape[axis] < least || (most >= 0 && shape[axis] > most)) {
      fail("axis ", axis, " has the range (", least, ", ", most, "), but it is fed shape ", shape);
    }
  }
}

// The sizes that the client left unknown stay open, so that one program serves them all.
Port port_of(const Node& data, DType dtype, const Dims& shape) {
  const ge::Shape declared = declared_desc(data).GetShape();
  Port port = {data.name, dtype, std::nullopt};
  if (declared.GetDim(0) != ge::UNKNOWN_DIM_NUM) {
    port.shape.emplace(shape.size());
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (declared.GetDim(axis) != ge::UNKNOWN_DIM) {
        (*port.shape)[axis].size = shape[axis];
      }
    }
  }
  return port;
}

// All but the value, for a source whose tensor has this descriptor.
Operand outline(const Node& source, const ge::TensorDesc& desc) {
  const Dims shape = engine_shape(desc);
  element_count(shape);
  const ge::Format declared = declared_desc(source).GetFormat();
  return {.dtype = engine_type(desc.GetDataType()),
          .shape = shape,
          .format = preferred(desc.GetFormat(), preferred(declared, ge::FORMAT_ND)),
          .is_int4 = desc.GetDataType() == ge::DT_INT4};
}

Tensor copy_of(const ge::Tensor& tensor) {
  check_bytes(tensor);
  std::optional<Tensor> widened;
  const View elements = elements_of(tensor, widened);
  return ascend::copy_as(elements, elements.dtype());
}

class Translator {
 public:
  Translator(const Network& network, std::span<const ge::Tensor> fed,
             const ascend::Product& product)
      : network_(network), fed_(fed), product_(product) {}

  Translation run() && {
    const std::set<const Node*> needed = needed_nodes(network_);
    for (const Node& node : network_.nodes) {
      if (needed.contains(&node) && !node.is_data() && !node.is_constant() && !node.is_variable()) {
        with_context(node.description(), [&] { lower(node); });
      }
    }

    for (const Outlet& outlet : network_.outputs) {
      add_output(outlet.node->name, read(outlet, nullptr));
    }
    for (const auto& [name, updates] : updates_) {
      add_output(name, updates.back().value);
      result_.updated.push_back(name);
    }
    for (const auto& [name, value] : saved_) {
      add_output(name, value);
      result_.saved.push_back(name);
    }
    return std::move(result_);
  }

 private:
  struct Update {
    const Node* by;
    Operand value;
  };

  void add_output(const std::string& name, const Operand& output) {
    result_.builder.output(name, output.id);
    result_.outputs.push_back(
        client_desc(output.dtype, output.shape, output.format, output.is_int4));
  }

  void lower(const Node& node) {
    const auto read_input = [&](const Outlet& outlet) { return read(outlet, &node); };
    Operation operation(node, result_.builder, product_, read_input);
    result_.builder.set_node_name(node.name);
    lowering_of(node).lower(operation);
    outputs_[&node] = std::move(operation.outputs);
    for (const auto& [variable, value] : operation.updates) {
      updates_[variable->name].push_back({&node, value});
    }
    saved_.merge(operation.saved);
  }

  // A node reads a variable as the updates that it depends on left it, so that a layer sees the
  // weights from before their optimiser ran. Updates, saves and the graph's outputs see the latest.
  Operand read(const Outlet& outlet, const Node* reader) {
    const auto updates = updates_.find(outlet.node->name);
    if (updates == updates_.end()) {
      return fetch(outlet);
    }
    if (reader == nullptr || reader->has_effects()) {
      return updates->second.back().value;
    }

    const std::set<const Node*> ancestors = with_ancestors(network_, {reader});
    for (const Update& update : graph::Backwards(updates->second)) {
      if (ancestors.contains(update.by)) {
        return update.value;
      }
    }
    return fetch(outlet);
  }

  // A source waits for its first reader, so that an error about its type or rank names that too.
  Operand fetch(const Outlet& outlet) {
    const Node& node = *outlet.node;
    ByName<Operand>& outputs = outputs_[&node];
    if (outputs.empty()) {
      outputs[outlet.name] = with_context(node.description(), [&] {
        return node.is_constant() ? add_constant(node) : add_data(node);
      });
    }

    if (!outputs.contains(outlet.name)) {
      fail("output '", outlet.name, "' of ", node.description(), " is not supported");
    }
    return outputs[outlet.name];
  }

  Operand add_data(const Node& node) {
    const std::vector<Node*>& kind = node.is_data() ? network_.inputs : network_.variables;
    const size_t position = (node.is_data() ? 0 : network_.inputs.size()) +
                            (std::ranges::find(kind, &node) - kind.begin());
    const ge::Tensor& tensor = fed_[position];
    if (!is_static(tensor.GetTensorDesc())) {
      throw Undecided{concatenate("the shape of '", node.name, "' is not known")};
    }

    Operand data = outline(node, tensor.GetTensorDesc());
    check_range(declared_desc(node), data.shape);
    const auto read = [tensor, name = node.name, is_empty = element_count(data.shape) == 0] {
      if (tensor.GetSize() == 0 && !is_empty) {
        throw Undecided{concatenate("the value of '", name, "' is not known")};
      }
      return copy_of(tensor);
    };

    data.id = result_.builder.input(port_of(node, data.dtype, data.shape), data.shape, read);
    result_.inputs.push_back({position, data.id});
    return data;
  }

  Operand add_constant(const Node& node) {
    const auto* value = node.attribute<ge::Tensor>("value");
    if (value == nullptr) {
      fail("attribute 'value' must be set to a tensor");
    }
    with_context("attribute 'value'", [&] { check_bytes(*value); });

    Operand constant = outline(node, value->GetTensorDesc());
    constant.id = result_.builder.weights(node.name, constant.dtype, constant.shape,
                                          [tensor = *value] { return copy_of(tensor); });
    return constant;
  }

  const Network& network_;
  std::span<const ge::Tensor> fed_;
  const ascend::Product& product_;

  std::map<const Node*, ByName<Operand>> outputs_;
  ByName<std::vector<Update>> updates_;  // By variable, in running order.
  ByName<Operand> saved_;
  Translation result_;
};

}  // namespace

Translation translate(const Network& network, std::span<const ge::Tensor> fed,
                      const ascend::Product& product) {
  return Translator(network, fed, product).run();
}

}  // namespace stridewise::graph_mode
