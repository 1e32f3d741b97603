// How an operator is lowered: one row in a table, and a function that restates a node for the
// engine. The function sees the types and shapes of the inputs, and may ask for their data. Errors
// that it throws get the node's name put in front.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ascend/ge/lowering/builder.h"
#include "ascend/ge/node.h"
#include "ascend/runtime/product.h"
#include "runtime/function_ref.h"

namespace stridewise::graph_mode {

/// Where a format has its axes, whatever their number.
enum class Axes : uint8_t {
  unnamed,
  channels_first,  ///< N, C, then the spatial ones.
  channels_last,   ///< N, the spatial ones, then C.
  spatial_first,   ///< The spatial ones, C, then N. Only a filter lies so.
};

/// Throws for a blocked format.
Axes axes_of(ge::Format format);

/// A port's own format if that names the axes, and otherwise the one that reaches it.
ge::Format preferred(ge::Format own, ge::Format inherited);

/// The order that takes a tensor of at least two axes to `[N, C, ...]`.
Dims channels_first_order(Axes axes, int rank);

/// A tensor on an edge, with its axes in the client's order.
struct Operand {
  int rank() const { return shape.size(); }

  // These throw an error that names the port, and otherwise return the operand.
  const Operand& expect_rank(int lowest, int highest) const;
  const Operand& expect_shape(const Dims& expected) const;
  const Operand& expect_type(DType expected) const;

  ValueId id = no_value;
  DType dtype = DType::float32;
  Dims shape{};
  ge::Format format = ge::FORMAT_ND;
  bool is_int4 = false;
  std::string name{};
};

/// The node that an outlet stands for. An update's output is the variable that it updated.
const Node& referent(const Outlet& outlet);

/// A node while it is lowered.
class Operation {
 public:
  Operation(const Node& node, Builder& graph, const ascend::Product& chip,
            FunctionRef<Operand(const Outlet&)> fetch)
      : builder(graph), product(chip), node_(node), fetch_(fetch) {}

  bool has_input(std::string_view name) const { return node_.wiring.sources.contains(name); }

  /// Throws if it is not connected, or is int4.
  Operand input(std::string_view name) const;
  Operand input_or_int4(std::string_view name) const;

  /// An input that must be int32 or int64.
  Operand indices(std::string_view name) const;

  /// The slots of a dynamic input, of which there must be some.
  std::vector<Operand> inputs(std::string_view name) const;

  /// The Variable node that an input refers to. Throws if it is connected to anything else.
  const Node& variable(std::string_view input) const;

  const std::string& source_name(const std::string& input) const {
    return referent(node_.wiring.sources.at(input)).name;
  }

  bool has_attribute(std::string_view name) const { return node_.attributes.contains(name); }

  // These throw if the attribute is not set, or is of another kind.
  int64_t integer(std::string_view name) const;
  float number(std::string_view name) const;
  bool flag(std::string_view name) const;
  std::string text(std::string_view name) const;
  const Integers& list(std::string_view name) const;
  const std::vector<Integers>& table(std::string_view name) const;

  /// What the attribute `data_format` names.
  Axes data_format() const;

  /// The format that the client described y with.
  ge::Format output_format() const { return node_.outputs.list.at(0).desc.GetFormat(); }

  /// Sets y, or the output called `name`. It has the format of `like`, and is int4 if that is.
  void set_output(ValueId value, const Operand& like = {}, const std::string& name = "y");

  Builder& builder;
  const ascend::Product& product;
  ByName<Operand> outputs;
  std::vector<std::pair<const Node*, Operand>> updates;  ///< New values of variables.
  ByName<Operand> saved;

 private:
  template <class Value>
  const Value& attribute(std::string_view name, std::string_view kind) const;

  const Node& node_;
  FunctionRef<Operand(const Outlet&)> fetch_;
};

/// The code in a layer's padding. Throws if that is set for floats, or if `offset_w` is connected.
int64_t checked_offset_x(const Operation& operation, DType dtype);

struct Lowering {
  std::string_view type;
  void (*lower)(Operation& operation);

  // A node whose ranks or values are not known cannot be lowered. The engine then gives the type
  // and the rank of its result as those of this operator.
  Op outline = Op::Identity;
  std::optional<Op> outline_for_codes{};  ///< Only a layer has one: a convolution or a product.

  /// The attribute that states the result's type, if one does.
  std::string_view type_attribute{};
};

/// Throws if the operator is not supported.
const Lowering& lowering_of(const Node& node);

/// Whether it is a layer whose output is described as float32, which 16-bit floats then give too.
bool widens(const Node& node);

std::span<const Lowering> arithmetic_lowerings();
std::span<const Lowering> movement_lowerings();
std::span<const Lowering> padding_lowerings();
std::span<const Lowering> state_lowerings();
std::span<const Lowering> window_lowerings();

}  // namespace stridewise::graph_mode
