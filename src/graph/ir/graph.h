// A network as front ends describe it, whatever file or API it came from.
//
// Operators have the names, inputs, attributes and meaning of the newest ONNX opset, because that
// is a vocabulary that readers know. A front end restates its older or other forms in these terms.

#pragma once

#include <any>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/attributes.h"
#include "graph/ir/op.h"
#include "graph/ir/tensor_type.h"
#include "ops/weight_tensor.h"
#include "stridewise/tensor.h"

namespace stridewise::graph {

/// An index into `Graph::values`.
using ValueId = int;

/// Stands for an optional input or output that is left out.
inline constexpr ValueId no_value = -1;

/// How many bodies may lie inside one another. Compiling and running recurse through them.
inline constexpr int max_nesting = 32;

struct Value {
  bool is_constant() const { return constant || weights; }

  void drop_constant() {
    constant.reset();
    weights.reset();
  }

  std::string name;
  std::optional<Tensor> constant;
  TensorType type{};  ///< Compiling infers it.

  /// The same constant in a form that packing can replace. A front end sets it if it wants the
  /// elements back later. Once compiled, a value that is read only as weights has this alone.
  std::optional<WeightTensor> weights{};

  /// Whether every reader of this float32 value can take it as bfloat16, and is likely to round it
  /// anyway.
  bool may_be_rounded = false;
};

/// A fusion whose pattern was found, and why it was not made.
struct Declined {
  std::string_view fusion;
  std::string reason;

  bool operator==(const Declined&) const = default;
};

struct Fusion;
struct Node;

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
    const TensorType type = constant ? TensorType::of(*constant) : TensorType();
    values.push_back({std::move(name), std::move(constant), type});
    return static_cast<ValueId>(values.size()) - 1;
  }

  /// Null unless `value` is a constant.
  const Tensor* constant(ValueId value) const {
    return value != no_value && values[value].constant ? &*values[value].constant : nullptr;
  }

  const TensorType& type(ValueId value) const { return values[value].type; }

  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Terminal> inputs;
  std::vector<Terminal> outputs;

  // Compiling sets the rest.

  ModelOptions options{};
  bool is_body = false;  ///< It may never run, so its faults wait until it does.
};

struct Node {
  /// `no_value` if it is left out.
  ValueId input(int index) const {
    return index >= 0 && index < std::ssize(inputs) ? inputs[index] : no_value;
  }

  /// The inputs that the operator's row describes, and those that only its bodies read.
  int own_input_count() const { return static_cast<int>(inputs.size()) - capture_count; }
  std::span<const ValueId> captures() const { return std::span(inputs).last(capture_count); }

  template <class Options>
  const Options& options_as() const {
    return std::any_cast<const Options&>(options);
  }

  std::string name;
  Op op = Op::Identity;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes{};

  /// The graphs of an If or a Loop. They share no values with this one: what they read from outside
  /// comes last among the node's inputs, and last among each body's.
  std::vector<Graph> bodies{};
  int capture_count = 0;

  // Compiling sets the rest.

  std::any options{};  ///< What the operator's row made of `attributes`.
  std::shared_ptr<const Fusion> fusion{};
  std::vector<Declined> declined{};  ///< The fusions that would have ended in this node.
  bool is_turned = false;            ///< Whether its images have their height and width swapped.
};

}  // namespace stridewise::graph
