// Every operator that a graph can hold, gathered from the files in graph/operators.

#include "graph/operators/operator.h"

namespace stridewise::graph {

std::span<const Operator> code_sum_operators();
std::span<const Operator> conv_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> matmul_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> pad_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resample_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> view_operators();

bool Operator::takes(std::string_view attribute) const {
  return attribute.find(' ') == std::string_view::npos && !attribute.empty() &&
         concatenate(" ", attributes, " ").find(concatenate(" ", attribute, " ")) !=
             std::string::npos;
}

const Operator* find_operator(std::string_view type) {
  const std::span<const Operator> families[] = {
      conv_operators(),  elementwise_operators(),  matmul_operators(),    normalization_operators(),
      pad_operators(),   quantization_operators(), reduction_operators(), resample_operators(),
      shape_operators(), view_operators(),         code_sum_operators(),
  };

  for (const std::span<const Operator> family : families) {
    for (const Operator& row : family) {
      if (row.type == type) {
        return &row;
      }
    }
  }
  return nullptr;
}

}  // namespace stridewise::graph
