// What a dynamic operator sees while it runs. It has no plan, and allocates its own outputs.

#pragma once

#include <span>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::graph {

class DynamicCall {
 public:
  virtual ~DynamicCall() = default;

  virtual const Node& node() const = 0;

  bool has_input(int index) const {
    return index < node().own_input_count() && node().inputs[index] != no_value;
  }

  /// For an input that is given. It may have any strides, and its memory may be reused once the
  /// node has run.
  virtual const View& input(int index) const = 0;

  /// Runs a body on its own inputs. What it captures is added here.
  virtual std::vector<View> run_body(int index, std::vector<View> inputs) = 0;

  /// What can be told of that body's outputs without running it.
  virtual std::vector<TensorType> forecast_body(int index, std::vector<View> inputs) = 0;
};

}  // namespace stridewise::graph
