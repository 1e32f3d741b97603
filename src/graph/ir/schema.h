// All that the engine knows of an operator stands in its row, in graph/operators. Checks, passes,
// planning, the ONNX reader and the manual's table of operators read it from there.

#pragma once

#include <any>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"
#include "stridewise/activation.h"

namespace stridewise::graph {

class DynamicCall;
class Inference;
class NodePlanner;
struct RowOperation;

/// What an operator needs of an input, and when.
enum class Use : uint8_t {
  data,     ///< Its elements, in each run.
  shaping,  ///< Its elements, before it can plan: they decide a shape.
  measure,  ///< Only its type and shape.
};

/// What an input is to a layer, which is a convolution or a matrix product.
enum class Role : uint8_t {
  none,
  weights,
  scale,
  bias,
  residual,
  gate,
  border_pads,
  border_fill,
  border_axes
};

/// A row lists these as in `{"x", shaping("axes").optional()}`.
struct InputPort {
  constexpr InputPort(const char* port_name = nullptr, Role port_role = Role::none)
      : name(port_name), role(port_role) {}

  constexpr InputPort optional() const { return with(&InputPort::is_optional); }
  constexpr InputPort variadic() const { return with(&InputPort::is_variadic); }
  constexpr InputPort extension() const { return optional().with(&InputPort::is_extension); }
  constexpr InputPort fused() const { return extension().with(&InputPort::is_fused); }

  const char* name;
  Role role;
  Use use = Use::data;
  bool is_optional = false;
  bool is_variadic = false;   ///< It is the last, and repeats.
  bool is_extension = false;  ///< ONNX lacks it. Such ports come last.
  bool is_fused = false;      ///< Only a pass may give it, and no front end.

 private:
  constexpr InputPort with(bool InputPort::*flag) const {
    InputPort port = *this;
    port.*flag = true;
    return port;
  }
};

class InputPorts {
 public:
  static constexpr int capacity = 13;

  constexpr InputPorts(std::initializer_list<InputPort> ports) {
    for (const InputPort& port : ports) {
      ports_.at(size_++) = port;
    }
  }

  int size() const { return size_; }
  const InputPort* begin() const { return ports_.data(); }
  const InputPort* end() const { return begin() + size_; }

  /// The port of a node's input number `index`, or null if there is none.
  const InputPort* find(int index) const;

  /// The number of the input that has this role, or -1.
  int find(Role role) const;

 private:
  std::array<InputPort, capacity> ports_;
  int size_ = 0;
};

/// graph/operators/row.h makes these from functions that take the operator's own options.
struct Implementation {
  std::any (*read)(AttributeReader& attributes) = nullptr;

  /// Most operators are planned from their inputs' shapes.
  void (*plan)(NodePlanner& planner) = nullptr;

  /// A dynamic one learns its outputs' shapes only by running.
  std::vector<View> (*run)(DynamicCall& call) = nullptr;
};

/// The element type of one of a node's outputs. It may throw.
using TypeRule = DType (*)(const Inference& node, int output);

/// As much as can be known of that output's shape. Planning is what finds the whole of it, and what
/// checks it: a rule may give any shape, or throw, for a node that cannot run.
using ShapeRule = PartialShape (*)(const Inference& node, int output);

// The commonest rules.
DType type_of_first(const Inference& node, int output);
PartialShape shape_of_first(const Inference& node, int output);

enum Trait : uint8_t {
  no_traits = 0,
  elementwise = 1 << 0,        ///< Each output element comes from the inputs' at the same place.
  commutative = 1 << 1,        ///< A pattern finds its two inputs in either order.
  writes_any_layout = 1 << 2,  ///< It changes layout more cheaply than a copy after it would.
  merges_axes = 1 << 3,        ///< It is a view only of a row-major input.
  keeps_order = 1 << 4,        ///< It is a view, which is row-major if its input is.
  not_in_onnx = 1 << 5,        ///< It serves the passes or another front end.
  is_random = 1 << 6,          ///< Its results differ from run to run.
  selects =
      1 << 7,  ///< Each result is an element of its first port, so any order-keeping map commutes.
};

/// For an operator that has bodies.
struct ControlFlow {
  enum class Turn : uint8_t { first, any };

  std::span<const std::string_view> bodies;  ///< The attributes that hold them in a file.

  /// The types of a body's own inputs, the first time that it runs or every time.
  std::vector<TensorType> (*body_inputs)(const Inference& node, Turn turn);

  /// The types of all the node's outputs, in place of the row's two rules. It may throw.
  std::vector<TensorType> (*outputs)(const Inference& node);
};

struct Operator {
  static constexpr int any_number = INT32_MAX;

  bool has(Trait trait) const { return (traits & trait) != 0; }
  bool is_dynamic() const { return implementation.run != nullptr; }

  /// Those that the row reads.
  const std::vector<AttributeReader::Asked>& attributes() const;

  Op op;
  std::string_view name;
  InputPorts inputs;
  Implementation implementation;

  ShapeRule shape = shape_of_first;
  TypeRule type = type_of_first;
  int traits = no_traits;
  int most_outputs = 1;

  /// Set if a layer can apply the operator as it stores its results. Some nodes still give nothing.
  std::optional<Activation> (*activation)(const Graph& graph, const Node& node) = nullptr;

  /// Set if the operator treats all axes alike but for one, which it finds in a node's options, or
  /// else gives null. A Transpose can then move past it.
  int64_t* (*axis)(std::any& options) = nullptr;

  const ControlFlow* control_flow = nullptr;

  /// Set if the operator can be part of a formula. Some nodes still give nothing.
  std::optional<RowOperation> (*row_operation)(const Graph& graph, const Node& node) = nullptr;
};

/// Every row, in the order of `Op`.
std::span<const Operator* const> all_operators();

inline const Operator& schema_of(Op op) {
  return *all_operators()[static_cast<size_t>(op)];
}

/// Null if there is no such operator.
const Operator* find_operator(std::string_view name);

/// What a node needs of its input number `index`.
Use use_of(const Node& node, int index);

/// `no_value` if the node has no such input.
ValueId input_of(const Node& node, Role role);
void set_input(Node& node, Role role, ValueId value);

/// Checks a node against its row, and reads its attributes into options.
void parse_node(Node& node);

}  // namespace stridewise::graph
