// A quantiser wraps every operator in DequantizeLinear and QuantizeLinear. These two steps keep the
// tensors between convolutions in 8 bits instead. No result changes.

#include <map>

#include "core/dtype.h"
#include "graph/ir/fusion.h"
#include "graph/ir/row_operation.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "ops/resample/resize.h"

namespace stridewise::graph {
namespace {

bool only_selects(const Node& node) {
  const auto* resize = std::any_cast<ResizeOptions>(&node.options);
  return schema_of(node.op).has(selects) ||
         (resize != nullptr && resize->interpolation == Interpolation::nearest &&
          resize->coordinates != Coordinates::crop);
}

// Quantising keeps the order of numbers, so it can come before a node that only selects some:
//
//     DequantizeLinear, Slice, QuantizeLinear  ->  DequantizeLinear, QuantizeLinear, Slice
class QuantizerLifter {
 public:
  explicit QuantizerLifter(Graph& graph)
      : graph_(graph),
        readers_(count_readers(graph)),
        is_dequantized_(graph.values.size()),
        quantizers_(graph.values.size()) {
    for (Node& node : graph.nodes) {
      if (tensor_codec(graph, node) && node.op == Op::QuantizeLinear) {
        quantizers_[node.inputs[0]] = readers_[node.inputs[0]] == 1 ? &node : nullptr;
      } else if (tensor_codec(graph, node)) {
        is_dequantized_[node.outputs[0]] = true;
      }
    }
  }

  void lift_all() && {
    std::vector<Node> nodes;
    for (Node& node : graph_.nodes) {
      if (const Node* quantizer = common_quantizer(node)) {
        lift(Node(*quantizer), node, nodes);
      }
      nodes.push_back(std::move(node));
    }
    graph_.nodes = std::move(nodes);
  }

 private:
  static std::span<ValueId> data_of(Node& node) {
    const bool takes_many = schema_of(node.op).inputs.find(0)->is_variadic;
    return std::span(node.inputs).first(takes_many ? node.inputs.size() : 1);
  }

  // One of the quantisers that follow the node, if it has only those and they all agree.
  const Node* common_quantizer(Node& node) const {
    if (!only_selects(node) ||
        !std::ranges::all_of(data_of(node), [&](ValueId x) { return is_dequantized_[x]; })) {
      return nullptr;
    }
    const Node* first = nullptr;
    for (const ValueId output : node.outputs) {
      if (output == no_value || readers_[output] == 0) {
        continue;
      }
      const Node* quantizer = quantizers_[output];
      first = first != nullptr ? first : quantizer;
      if (quantizer == nullptr ||
          tensor_codec(graph_, *quantizer) != tensor_codec(graph_, *first)) {
        return nullptr;
      }
    }
    return first;
  }

  void lift(Node quantizer, Node& node, std::vector<Node>& nodes) {
    const DType dtype = graph_.type(quantizer.outputs[0]).dtype;
    for (ValueId& x : data_of(node)) {
      quantizer.inputs[0] = x;
      quantizer.outputs[0] = graph_.add_value(graph_.values[x].name);
      graph_.values.back().type = {dtype, graph_.type(x).shape};
      x = nodes.emplace_back(quantizer).outputs[0];
    }

    for (const ValueId output : node.outputs) {
      if (output != no_value && graph_.type(output).dtype == DType::float32) {
        graph_.values[output].type.dtype = dtype;
      }
      if (Node* later = output != no_value ? quantizers_[output] : nullptr) {
        *later = {later->name, Op::Identity, {output}, later->outputs};
      }
    }
  }

  Graph& graph_;
  std::vector<int> readers_;
  std::vector<bool> is_dequantized_;
  std::vector<Node*> quantizers_;  // For each value, the QuantizeLinear that alone reads it.
};

// A value as a function of one 8-bit tensor.
struct Tabulated {
  static Tabulated identity(ValueId origin, DType dtype) {
    Tabulated function = {origin};
    for (int bits = 0; bits < 256; ++bits) {
      function.values[bits] = dtype == DType::int8 ? static_cast<int8_t>(bits) : bits;
    }
    return function;
  }

  ValueId origin;
  std::array<float, 256> values{};
  std::string label{};  // The operators on the way, other than those that quantise.
};

using Tables = std::map<ValueId, Tabulated>;

constexpr size_t longest_table_label = 100;

std::optional<Tabulated> tabulate(const Graph& graph, const Node& node, const Tables& tables,
                                  const std::vector<bool>& is_stored) {
  const std::optional<RowOperation> operation = row_operation_of(graph, node);
  if (!operation) {
    return std::nullopt;
  }

  std::vector<Tabulated> operands;
  Tabulated result = {no_value};
  for (const ValueId value : operation->operands) {
    const DType dtype = graph.type(value).dtype;
    if (const std::optional<float> number = number_in(graph, node, value)) {
      operands.push_back({no_value});
      operands.back().values.fill(*number);
      continue;
    }
    if (tables.contains(value) && !is_stored[value]) {
      operands.push_back(tables.at(value));
    } else if (is_quantized(dtype)) {
      operands.push_back(Tabulated::identity(value, dtype));
    } else {
      return std::nullopt;
    }

    const Tabulated& operand = operands.back();
    if (result.origin != no_value && result.origin != operand.origin) {
      return std::nullopt;
    }
    result.origin = operand.origin;
    result.label = std::max(result.label, operand.label,
                            [](const auto& a, const auto& b) { return a.size() < b.size(); });
  }

  kernels::MapRows rows = {{}, result.values.data(), 256, operation->constants};
  std::ranges::transform(operands, rows.inputs, [](const Tabulated& x) { return x.values.data(); });
  operation->kernel(rows);
  if (!tensor_codec(graph, node) && result.label.size() < longest_table_label) {
    result.label += concatenate(result.label.empty() ? "" : "+", label_of(node));
  }
  return result.origin != no_value ? std::optional(result) : std::nullopt;
}

// A function starts anew from each 8-bit value that `is_stored`.
Tables tabulate_all(const Graph& graph, const std::vector<bool>& is_stored) {
  Tables tables;
  for (const Node& node : graph.nodes) {
    if (std::optional<Tabulated> function = tabulate(graph, node, tables, is_stored)) {
      tables.emplace(node.outputs[0], *std::move(function));
    }
  }
  return tables;
}

// The 8-bit values that something other than a table needs, as they are or dequantised.
std::vector<bool> find_stored_bytes(const Graph& graph) {
  std::vector<bool> is_stored(graph.values.size());
  const Tables tables = tabulate_all(graph, is_stored);
  std::vector<ValueId> bytes_of(graph.values.size(), no_value);
  const auto store = [&](ValueId value) {
    if (value != no_value && bytes_of[value] != no_value) {
      is_stored[bytes_of[value]] = true;
    }
  };

  for (const Node& node : graph.nodes) {
    if (!tables.contains(node.outputs[0])) {
      std::ranges::for_each(node.inputs, store);
    } else if (node.op == Op::QuantizeLinear) {
      bytes_of[node.outputs[0]] = node.outputs[0];
    } else if (node.op == Op::DequantizeLinear) {
      bytes_of[node.outputs[0]] = bytes_of[node.inputs[0]];
    }
  }
  for (const Terminal& output : graph.outputs) {
    store(output.value);
  }
  return is_stored;
}

void replace_by_tables(Graph& graph) {
  const Tables tables = tabulate_all(graph, find_stored_bytes(graph));
  for (Node& node : graph.nodes) {
    if (node.op != Op::QuantizeLinear || !tables.contains(node.outputs[0])) {
      continue;
    }
    const auto& [origin, values, label] = tables.at(node.outputs[0]);
    const DType dtype = graph.type(node.outputs[0]).dtype;
    node = {node.name, Op::Identity, {origin}, node.outputs};
    if (dtype == graph.type(origin).dtype && values == Tabulated::identity(origin, dtype).values) {
      continue;
    }

    kernels::ByteTable table;
    std::ranges::transform(values, table.begin(), [](float value) {
      return static_cast<uint8_t>(static_cast<int>(value));
    });
    node.op = Op::Lookup;
    node.options = ByteMapAttributes{std::make_shared<const ByteMap>(ByteMap{table}), dtype};
    node.fusion = std::make_shared<const Fusion>(Fusion{label.empty() ? "Requantize" : label});
  }
}

}  // namespace

void propagate_qdq(Graph& graph) {
  QuantizerLifter(graph).lift_all();
  bypass_copies(graph);
  replace_by_tables(graph);
  bypass_copies(graph);
}

}  // namespace stridewise::graph
