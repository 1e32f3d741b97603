// A network as front ends describe it, whatever file or API it came from.
//
// Operators have the names, inputs, attributes and meaning of the newest ONNX opset, because that
// is a vocabulary that readers know. A front end restates its older or other forms in these terms.

#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/attributes.h"
#include "stridewise/model.h"
#include "stridewise/tensor.h"

namespace stridewise::graph {

/// An index into `Graph::values`.
using ValueId = int;

/// Stands for an optional input or output that is left out.
inline constexpr ValueId no_value = -1;

struct Value {
  std::string name;
  std::optional<Tensor> constant;
};

struct Fusion;

struct Node {
  std::string name;
  std::string type;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  std::shared_ptr<const Fusion> fusion{};  ///< Only passes set this.

  /// For a Conv, the spatial axes that an earlier node has padded causally.
  std::bitset<max_rank> causal_axes{};
};

/// Where the graph meets its caller.
struct Terminal {
  Port port;
  ValueId value = no_value;
  bool has_type = true;  ///< Compiling infers that of an output which has none.
};

/// Nodes may come in any order. Compiling checks that each value has one source and that there is
/// no cycle.
struct Graph {
  ValueId add_value(std::string name, std::optional<Tensor> constant = std::nullopt) {
    values.push_back({std::move(name), std::move(constant)});
    return static_cast<ValueId>(values.size()) - 1;
  }

  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Terminal> inputs;
  std::vector<Terminal> outputs;

  /// `ModelOptions::strict`, for every node that is planned or folded. Compiling sets it.
  bool is_strict = false;

  /// Whether the passes have run, which also lets plans join their steps.
  bool is_optimized = false;
};

}  // namespace stridewise::graph
