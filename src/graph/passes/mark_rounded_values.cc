// Under a precision of bfloat16, products and pointwise or strided layers nearly always round their
// input. If a tensor has only such readers, its producer may as well, which spares them that pass
// and halves the tensor. Other readers mostly compute in float32, and would only lose accuracy.

#include <algorithm>
#include <vector>

#include "graph/ir/fusion.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "ops/matmul/plan.h"

namespace stridewise::graph {
namespace {

bool is_product(const Node& node) {
  return node.op == Op::MatMul || node.op == Op::Gemm;
}

bool rounds_its_input(const Graph& graph, const Node& node) {
  const Tensor* const w = graph.constant(input_of(node, Role::weights));
  if (w == nullptr || w->dtype() != DType::float32) {
    return false;
  }
  if (is_product(node)) {
    return w->rank() == 2 && !node.options_as<MatMulOptions>().transpose_a;
  }
  if (node.op != Op::Conv) {
    return false;
  }

  const auto& given = node.options_as<ConvAttributes>();
  const ValueId bias = input_of(node, Role::bias);
  const bool is_strided = given.strides && std::ranges::count(*given.strides, 1) == 0;
  return given.groups == 1 && (bias == no_value || graph.constant(bias) != nullptr) &&
         input_of(node, Role::gate) == no_value &&
         (is_strided || graph.type(input_of(node, Role::weights)).is_one_pixel());
}

// A product reads rows, and so cannot take a convolution's output where it lies. A fused node's
// parts count too, since they may be planned in its place.
void visit_reader(const Graph& graph, const Node& node, const std::vector<bool>& are_rows,
                  std::vector<bool>& is_rounded) {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const ValueId value = node.inputs[index];
    if (value != no_value && is_rounded[value]) {
      is_rounded[value] =
          index == 0 && rounds_its_input(graph, node) && are_rows[value] == is_product(node);
    }
  }
  for (const Node& part : parts_of(node)) {
    visit_reader(graph, part, are_rows, is_rounded);
  }
}

}  // namespace

void mark_rounded_values(Graph& graph) {
  std::vector<bool> is_rounded(graph.values.size());
  std::vector<bool> are_rows(graph.values.size());
  for (const Node& node : graph.nodes) {
    visit_reader(graph, node, are_rows, is_rounded);
    if (node.op == Op::Conv || is_product(node)) {
      is_rounded[node.outputs[0]] = true;
      are_rows[node.outputs[0]] = is_product(node);
    }
  }
  for (const Terminal& output : graph.outputs) {
    is_rounded[output.value] = false;
  }
  for (size_t value = 0; value < is_rounded.size(); ++value) {
    graph.values[value].may_be_rounded = is_rounded[value];
  }
}

}  // namespace stridewise::graph
