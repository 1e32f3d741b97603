// A network whose tensors have the channels last wraps each convolution in two Transposes. Those
// are only views, but they would hide a layer's neighbours from the fusions. So each sinks past the
// nodes after it, until it meets the next and they cancel:
//
//   Conv  T  Add  Relu  T'  Conv   ->   Conv  Add  Relu  T  T'  Conv   ->   Conv  Add  Relu  Conv
//
// The same lets a ConvNeXt block's last product see the scale and the residual after its Transpose.
//
// It stops where a picture or a sound has become a transformer's tokens. Sinking on would turn all
// the sums that follow, and part each product from its residual.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "graph/ir/inference.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/operators/pad.h"
#include "graph/passes/passes.h"
#include "ops/shape/rules.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// A step can write either layout, so moving one of these never adds a copy.
bool only_changes_layout(const Dims& order) {
  return order.size() >= 3 && (order == channels_last_order(order.size()) ||
                               inverse_order(order) == channels_last_order(order.size()));
}

bool is_axis(int64_t axis, int rank) {
  return axis >= -rank && axis < rank;
}

class TransposeSinker {
 public:
  explicit TransposeSinker(Graph& graph) : graph_(graph), replacements_(graph.values.size()) {
    std::iota(replacements_.begin(), replacements_.end(), 0);
  }

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      for (ValueId& input : node.inputs) {
        input = input == no_value ? no_value : replacements_[input];
      }
      name_ = name_of(graph_, node);
      visit(std::move(node));
    }
    for (Terminal& output : graph_.outputs) {
      output.value = replacements_[output.value];
    }
    drop_unused(graph_);
  }

 private:
  struct Transposition {
    ValueId source;
    Dims order;
  };

  void visit(Node node) {
    const ValueId output = node.outputs[0];
    if (const std::optional<Dims> order = checked_order(node)) {
      replacements_[output] = transposed(node.inputs[0], *order);
    } else if (const std::optional<Dims> sinking = order_to_sink(node)) {
      replacements_[output] = transposed(moved(std::move(node), inverse_order(*sinking)), *sinking);
    } else {
      const InputPorts& ports = schema_of(node.op).inputs;
      if (ports.find(Role::border_pads) >= 0 || node.is_turned) {
        node.inputs[0] = lifted(node.inputs[0], {Op::Pad, Op::DequantizeLinear});
      }
      if (const int w = ports.find(Role::weights); w >= 0 && node.is_turned) {
        node.inputs[w] = lifted(node.inputs[w], {Op::DequantizeLinear});
      }
      keep(std::move(node));
    }
  }

  // A Transpose that might be refused must stay.
  std::optional<Dims> checked_order(const Node& node) const {
    const auto* options = std::any_cast<TransposeAttributes>(&node.options);
    const bool is_sound =
        options != nullptr && options->order && rank_of(node.inputs[0]) == options->order->size();
    return is_sound ? options->order : std::nullopt;
  }

  // The inputs that have the output's axes, or broadcast to them. Others are lists for one axis.
  static int operand_count(const Node& node) {
    const Operator& row = schema_of(node.op);
    const bool has_many = row.has(elementwise) || row.inputs.begin()->is_variadic;
    return has_many ? static_cast<int>(node.inputs.size()) : 1;
  }

  std::optional<Dims> order_to_sink(Node& node) const {
    const Operator& row = schema_of(node.op);
    const int64_t* axis = row.axis != nullptr ? row.axis(node.options) : nullptr;
    if (!row.has(elementwise) && axis == nullptr) {
      return std::nullopt;
    }

    const std::optional<int> rank = rank_of(node.outputs[0]);
    std::optional<Dims> order;
    for (const ValueId input : std::span(node.inputs).first(operand_count(node))) {
      if (input == no_value) {
        continue;
      }
      if (!rank_of(input) || rank_of(input) > rank || (axis != nullptr && rank_of(input) != rank)) {
        return std::nullopt;
      }
      if (products_.contains(input)) {
        return std::nullopt;
      }
      const auto known = transpositions_.find(input);
      if (!order && known != transpositions_.end() && rank_of(input) == rank &&
          sinks(known->second)) {
        order = known->second.order;
      }
    }
    return order && (axis == nullptr || is_axis(*axis, *rank)) ? order : std::nullopt;
  }

  bool sinks(const Transposition& found) const {
    return turned_.contains(found.source) ||
           (only_changes_layout(found.order) && !reshaped_.contains(found.source));
  }

  // Adds a node that gives the transpose of what `node` does, from transposed inputs.
  ValueId moved(Node node, const Dims& order) {
    for (ValueId& input : std::span(node.inputs).first(operand_count(node))) {
      if (input != no_value && (!is_one_element(input) || !schema_of(node.op).has(elementwise))) {
        input = lifted(transposed(with_rank(input, order.size()), order), {Op::DequantizeLinear});
        node.is_turned |= turned_.contains(input);
      }
    }
    turn_axis(node, order);
    return add(std::move(node));
  }

  // A Pad or a DequantizeLinear must lie next to its reader to be fused with it. So a Transpose
  // that follows one of these goes before it instead.
  ValueId lifted(ValueId value, std::vector<Op> ops) {
    const auto known = transpositions_.find(value);
    if (known == transpositions_.end() || !producers_.contains(known->second.source)) {
      return value;
    }

    const auto [source, order] = known->second;
    const Node& producer = graph_.nodes[producers_.at(source)];
    if (std::erase(ops, producer.op) == 0) {
      return value;
    }
    Node node = producer;
    if (!(node.op == Op::Pad ? turn_pad(node, order) : turn_axis(node, order))) {
      return value;
    }
    node.inputs[0] = lifted(transposed(node.inputs[0], order), ops);
    node.is_turned = turned_.contains(node.inputs[0]);
    return add(std::move(node));
  }

  // These two renumber a node's axes for inputs that are transposed, if they can.
  static bool turn_axis(Node& node, const Dims& order) {
    const auto find_axis = schema_of(node.op).axis;
    int64_t* axis = find_axis != nullptr ? find_axis(node.options) : nullptr;
    if (axis == nullptr || !is_axis(*axis, order.size())) {
      return false;
    }
    *axis = inverse_order(order)[normalize_axis(*axis, order.size())];
    return true;
  }

  bool turn_pad(Node& pad, const Dims& order) {
    constexpr int port = PadInputs().axes;
    Dims axes = all_axes(order.size());
    if (pad.input(port) != no_value) {
      const Tensor* given = graph_.constant(pad.inputs[port]);
      if (given == nullptr || given->dtype() != DType::int64 || given->size() > max_rank) {
        return false;
      }
      axes = to_vector<int64_t>(*given);
    }
    if (std::ranges::any_of(axes, [&](int64_t axis) { return !is_axis(axis, order.size()); })) {
      return false;
    }

    for (int64_t& axis : axes) {
      axis = inverse_order(order)[normalize_axis(axis, order.size())];
    }
    pad.inputs.resize(port + 1, no_value);
    pad.inputs[port] = list(axes);
    return true;
  }

  ValueId transposed(ValueId value, const Dims& order) {
    if (const auto earlier = transpositions_.find(value); earlier != transpositions_.end()) {
      return transposed(earlier->second.source, permuted(earlier->second.order, order));
    }
    if (order == all_axes(order.size())) {
      return value;
    }

    const ValueId result = add({.name = name_,
                                .op = Op::Transpose,
                                .inputs = {value},
                                .outputs = {},
                                .options = TransposeAttributes{order}});
    transpositions_.emplace(result, Transposition{value, order});
    return result;
  }

  // Adds the leading axes that broadcasting would.
  ValueId with_rank(ValueId value, int rank) {
    const Dims added = all_axes(rank - *rank_of(value));
    return added.empty() ? value : add({name_, Op::Unsqueeze, {value, list(added)}, {}});
  }

  ValueId list(const Dims& entries) {
    return graph_.add_value(
        name_, copy(View::from_pointer(entries.begin(), DType::int64, entries.size())));
  }

  // Gives the node a new output.
  ValueId add(Node node) {
    const ValueId output =
        graph_.add_value(node.outputs.empty() ? name_ : graph_.values[node.outputs[0]].name);
    node.outputs = {output};
    infer_types(graph_, node);
    keep(std::move(node));
    return output;
  }

  void keep(Node node) {
    if (node.op == Op::Pad || node.op == Op::DequantizeLinear) {
      producers_.emplace(node.outputs[0], graph_.nodes.size());
    }
    if (node.is_turned) {
      turned_.insert(node.outputs[0]);
    }
    if (node.op == Op::Reshape) {
      reshaped_.insert(node.outputs[0]);
    } else if (node.op == Op::MatMul || scales_or_shifts_a_product(node)) {
      products_.insert(node.outputs[0]);
    }
    graph_.nodes.push_back(std::move(node));
  }

  bool scales_or_shifts_a_product(const Node& node) const {
    const auto is_product = [&](ValueId value) { return products_.contains(value); };
    const auto is_constant = [&](ValueId value) { return graph_.constant(value) != nullptr; };
    return (node.op == Op::Add || node.op == Op::Mul) &&
           std::ranges::any_of(node.inputs, is_product) &&
           std::ranges::any_of(node.inputs, is_constant);
  }

  std::optional<int> rank_of(ValueId value) const { return graph_.type(value).rank(); }

  bool is_one_element(ValueId value) const {
    return std::ranges::all_of(*graph_.type(value).shape, [](int64_t size) { return size == 1; });
  }

  Graph& graph_;
  std::string name_;                   // Of the node being visited.
  std::vector<ValueId> replacements_;  // For each of the original values.
  std::map<ValueId, Transposition> transpositions_;
  std::map<ValueId, size_t> producers_;  // Those that a Transpose may be lifted over.
  std::set<ValueId> reshaped_;
  std::set<ValueId> products_;
  std::set<ValueId> turned_;
};

}  // namespace

void sink_transposes(Graph& graph) {
  TransposeSinker(graph).run();
}

}  // namespace stridewise::graph
