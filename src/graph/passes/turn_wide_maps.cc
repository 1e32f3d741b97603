// Threads share a layer by its rows, and each reads a few of its neighbour's. A line of text ends
// up as a map of 3 by 175 or so, where those few are the whole map and must cross between cores in
// every layer. As 175 by 3 it has plenty of rows, and short ones.
//
// So each window is *turned*, and wrapped in Transposes that the next pass sinks until they cancel:
//
//   Conv(x, w)   ->   T Conv(T x, T w),   with its strides, dilations and pads swapped too.

#include <algorithm>
#include <utility>

#include "graph/ir/inference.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"

namespace stridewise::graph {
namespace {

bool is_image(const Graph& graph, ValueId value) {
  return graph.type(value).rank() == 4;
}

// A MaxPool's indices would count the other way.
bool can_turn(const Graph& graph, const Node& node) {
  switch (node.op) {
    case Op::Conv:
    case Op::ConvInteger:
    case Op::ConvTranspose:
    case Op::QLinearConv:
      return is_image(graph, node.inputs[0]) && is_image(graph, input_of(node, Role::weights));
    case Op::AveragePool:
    case Op::MaxPool:
    case Op::GlobalAveragePool:
    case Op::GlobalMaxPool:
      return is_image(graph, node.inputs[0]) && node.outputs.size() == 1;
    default:
      return false;
  }
}

// 1 if a node's strides shrink the height more than the width, and -1 for the opposite.
int flattening_of(const Node& node) {
  const auto compare = [](const auto& strides) {
    return strides.size() != 2 || strides[0] == strides[1] ? 0 : strides[0] > strides[1] ? 1 : -1;
  };
  if (const auto* pool = std::any_cast<PoolAttributes>(&node.options)) {
    return compare(pool->window.strides);
  }
  const auto* conv = std::any_cast<ConvAttributes>(&node.options);
  return conv != nullptr && conv->strides && node.op != Op::ConvTranspose ? compare(*conv->strides)
                                                                          : 0;
}

// Only depthwise layers are so quick that fetching rows shows. And with less than a vector of
// filters, kernels run along the rows, which should then stay long.
bool has_layers_that_gain(const Graph& graph) {
  constexpr int64_t fewest_filters = 16;
  bool has_depthwise = false;
  for (const Node& node : graph.nodes) {
    const ValueId w = input_of(node, Role::weights);
    if (w == no_value || !can_turn(graph, node) || graph.type(node.outputs[0]).is_one_pixel()) {
      continue;
    }
    const Dims& shape = *graph.type(w).shape;
    if (shape[0] < fewest_filters) {
      return false;
    }
    has_depthwise |= shape[1] == 1 && node.options_as<ConvAttributes>().groups > 1;
  }
  return has_depthwise;
}

// Sizes are often open, and weights are packed for all of them. But strides give such a network
// away: it keeps the width, along which it reads.
bool has_wide_maps(const Graph& graph) {
  int flattening = 0;
  const Node* first = nullptr;
  for (const Node& node : graph.nodes) {
    if (can_turn(graph, node)) {
      first = first != nullptr ? first : &node;
      flattening += flattening_of(node);
    }
  }
  if (flattening <= 0 || !has_layers_that_gain(graph)) {
    return false;
  }
  const Dims& shape = *graph.type(first->inputs[0]).shape;
  return shape[3] == unknown_size || (shape[2] != unknown_size && shape[3] > shape[2]);
}

// A list that has the wrong length keeps it, and is refused later.
template <class List>
void swap_neighbours(List& list) {
  for (auto end = std::ssize(list); end >= 2; end -= 2) {
    std::swap(list[end - 2], list[end - 1]);
  }
}

void turn_window(std::any& options) {
  if (auto* const pool = std::any_cast<PoolAttributes>(&options)) {
    for (Dims* list : {&pool->window.kernel, &pool->window.strides, &pool->window.dilations}) {
      swap_neighbours(*list);
    }
    swap_neighbours(pool->window.pads);
  } else if (auto* const conv = std::any_cast<ConvAttributes>(&options)) {
    for (auto* list : {&conv->kernel_shape, &conv->strides, &conv->dilations, &conv->pads,
                       &conv->output_padding, &conv->output_shape}) {
      if (*list) {
        swap_neighbours(**list);
      }
    }
  }
}

class Turner {
 public:
  explicit Turner(Graph& graph) : graph_(graph) {}

  void turn_all() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      can_turn(graph_, node) ? add_turned(std::move(node))
                             : graph_.nodes.push_back(std::move(node));
    }
  }

 private:
  void add_turned(Node node) {
    const std::string name = name_of(graph_, node);
    node.inputs[0] = add_transpose(name, node.inputs[0], graph_.add_value(name));
    if (const int port = schema_of(node.op).inputs.find(Role::weights);
        port >= 0 && !graph_.type(node.inputs[port]).is_one_pixel()) {
      node.inputs[port] = add_transpose(name, node.inputs[port], graph_.add_value(name));
    }
    turn_window(node.options);
    node.is_turned = true;

    const ValueId output = node.outputs[0];
    const ValueId turned = node.outputs[0] = graph_.add_value(graph_.values[output].name);
    add(std::move(node));
    add_transpose(name, turned, output);
  }

  ValueId add_transpose(const std::string& name, ValueId from, ValueId to) {
    add({.name = name,
         .op = Op::Transpose,
         .inputs = {from},
         .outputs = {to},
         .options = TransposeAttributes{Dims{0, 1, 3, 2}}});
    return to;
  }

  void add(Node node) { infer_types(graph_, graph_.nodes.emplace_back(std::move(node))); }

  Graph& graph_;
};

}  // namespace

bool turn_wide_maps(Graph& graph) {
  if (!has_wide_maps(graph)) {
    return false;
  }
  Turner(graph).turn_all();
  return true;
}

}  // namespace stridewise::graph
