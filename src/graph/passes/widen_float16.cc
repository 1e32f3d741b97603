// Layers multiply float16 as float32 anyway. Rounding between them would cost two conversions for
// each, and shut the network out of the fusions and algorithms that take only float32.

#include <map>
#include <set>

#include "graph/ir/schema.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "kernels/map/convert.h"
#include "ops/finite.h"
#include "ops/gemm/panels.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

void narrow_into(const View& floats, const MutableView& halves) {
  const Tensor dense = copy(floats);
  kernels::table<kernels::ConvertKernels>().narrow(DType::float16,
                                                   static_cast<const float*>(dense.data()),
                                                   dense.storage().data(), dense.size());
  copy_into(halves, View(dense.storage(), DType::float16, dense.shape()));
}

class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph) {}

  void widen_all() && {
    for (Node& node : graph_.nodes) {
      is_wanted(node) ? add_widened(std::move(node)) : nodes_.push_back(std::move(node));
    }
    graph_.nodes = std::move(nodes_);
    drop_unused(graph_);
  }

 private:
  bool is_half(ValueId value) const {
    return value != no_value && graph_.type(value).dtype == DType::float16;
  }

  // Operators that name their result's type, or compute in that of a scale, keep their rounding.
  bool is_wanted(const Node& node) const {
    const Operator& row = schema_of(node.op);
    const bool follows_input = row.type == type_of_first || node.op == Op::LayerNormalization;
    const bool keeps_type = follows_input || row.has(selects) || node.op == Op::Where;
    if (!keeps_type || row.is_dynamic() || row.has(is_random) || !is_half(node.outputs[0])) {
      return false;
    }
    const auto is_computed = [&](ValueId input) { return computed_.contains(input); };
    return graph_.constant(input_of(node, Role::weights)) != nullptr ||
           std::ranges::any_of(node.inputs, is_computed);
  }

  ValueId add_twin(ValueId half) {
    const ValueId twin = graph_.add_value(graph_.values[half].name);
    graph_.values[twin].type = {DType::float32, graph_.type(half).shape};
    return twins_[half] = twin;
  }

  void add_cast(ValueId from, ValueId to) {
    nodes_.push_back({.name = graph_.values[to].name,
                      .op = Op::Cast,
                      .inputs = {from},
                      .outputs = {to},
                      .options = CastAttributes{graph_.type(to).dtype, {}}});
  }

  ValueId twin_of(ValueId half) {
    if (twins_.contains(half)) {
      return twins_.at(half);
    }
    const ValueId twin = add_twin(half);
    const Value& source = graph_.values[half];
    if (!source.constant || byte_count(source.constant->shape(), DType::float16) >
                                std::ssize(source.constant->storage())) {
      add_cast(half, twin);
      return twin;
    }

    // Widening may quieten a NaN, and could then not be undone.
    Value& result = graph_.values[twin];
    result.constant = widened(*source.constant);
    if (source.weights && all_finite(*result.constant)) {
      result.weights = source.weights->derive(*result.constant, narrow_into);
    }
    return twin;
  }

  void add_widened(Node node) {
    const std::vector<ValueId> outputs = node.outputs;
    for (ValueId& input : node.inputs) {
      input = is_half(input) ? twin_of(input) : input;
    }
    for (ValueId& output : node.outputs) {
      if (is_half(output)) {
        computed_.insert(output);
        output = add_twin(output);
      }
    }

    nodes_.push_back(std::move(node));
    for (const ValueId output : outputs) {
      if (is_half(output)) {
        add_cast(twins_.at(output), output);
      }
    }
  }

  Graph& graph_;
  std::vector<Node> nodes_;
  std::map<ValueId, ValueId> twins_;  // The float32 value for each of float16.
  std::set<ValueId> computed_;        // Those whose twins come first.
};

}  // namespace

void widen_float16(Graph& graph) {
  Widener(graph).widen_all();
}

}  // namespace stridewise::graph
