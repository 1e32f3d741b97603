// Every operator that a graph can hold, gathered from the files in graph/operators.

#include "graph/operator.h"

namespace stridewise::graph {

std::span<const Operator> pad_operators();
std::span<const Operator> resample_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> view_operators();

const Operator* find_operator(std::string_view type) {
  const std::span<const Operator> families[] = {
      pad_operators(),
      resample_operators(),
      shape_operators(),
      view_operators(),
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
