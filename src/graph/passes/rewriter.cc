#include "graph/passes/rewriter.h"

#include <algorithm>

#include "core/dtype.h"
#include "graph/ir/structure.h"

namespace stridewise::graph {

Rewriter::Rewriter(Graph& graph)
    : graph_(graph), producers_(graph.values.size()), readers_(count_readers(graph)) {
  for (const Node& node : graph.nodes) {
    if (node.outputs.size() == 1) {
      producers_[node.outputs[0]] = &node;
    }
  }
}

void Rewriter::apply(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph);
  for (Node& node : graph.nodes) {
    if (node.outputs.size() != 1) {
      continue;
    }

    const auto rewrite = [&] { return rule(rewriter, node); };
    if (std::optional<Node> replacement = with_context(describe(graph, node), rewrite)) {
      node = *std::move(replacement);
    }
  }
  drop_unused(graph);
}

const Node* Rewriter::producer(ValueId value) const {
  return value == no_value ? nullptr : producers_[value];
}

const Node* Rewriter::producer(ValueId value, std::string_view type) const {
  const Node* node = producer(value);
  return node != nullptr && node->type == type ? node : nullptr;
}

const Node* Rewriter::private_producer(ValueId value, std::string_view type, int readers) const {
  return value != no_value && readers_[value] == readers ? producer(value, type) : nullptr;
}

const Node* Rewriter::layer_before(ValueId value, int readers) const {
  const Node* node = producer(value);
  if (node == nullptr || readers_[value] != readers || !has_valid_inputs(*node)) {
    return nullptr;
  }
  if (is_product(*node)) {
    const Tensor* b = constant(node->inputs[1]);
    return b != nullptr && b->rank() == 2 && is_floating_point(b->dtype()) ? node : nullptr;
  }
  return node->type == "Conv" || node->type == "ConvTranspose" ? node : nullptr;
}

const Tensor* Rewriter::constant(ValueId value) const {
  return value != no_value && graph_.values[value].constant ? &*graph_.values[value].constant
                                                            : nullptr;
}

std::optional<Scalar> Rewriter::scalar(ValueId value) const {
  const Tensor* data = constant(value);
  if (data == nullptr || data->size() != 1) {
    return std::nullopt;
  }
  return data->reshape({}).at({});
}

ValueId Rewriter::add_constant(Tensor data) {
  producers_.push_back(nullptr);
  readers_.push_back(1);
  return graph_.add_value("", std::move(data));
}

ValueId Rewriter::replace_constant(ValueId old, Tensor data) {
  if (old != no_value && --readers_[old] == 0) {
    graph_.values[old].constant.reset();
  }
  return add_constant(std::move(data));
}

ValueId input_of(const Node& node, size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : no_value;
}

bool has_valid_inputs(const Node& layer) {
  return layer.fusion ||
         (layer.inputs.size() >= 2 && std::ssize(layer.inputs) <= own_inputs(layer));
}

int least_output_rank(const Node& layer, const Tensor& w) {
  // A vector times a matrix is a vector.
  return is_product(layer) ? std::max(layer.fusion ? layer.fusion->transposed_rank : 0, 1)
                           : w.rank();
}

Node fused_node(const Node& layer, Fusion fusion, std::vector<Node> parts) {
  Node fused = layer;
  fused.inputs.resize(Fusion::input_count, no_value);
  fused.outputs = parts.back().outputs;
  fusion.parts = std::move(parts);
  fused.fusion = std::make_shared<const Fusion>(std::move(fusion));
  return fused;
}

}  // namespace stridewise::graph
