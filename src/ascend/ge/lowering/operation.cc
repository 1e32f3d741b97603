#include "ascend/ge/lowering/operation.h"

#include <algorithm>

#include "ascend/ge/lowering/tensors.h"
#include "ascend/ge/values.h"
#include "core/names.h"
#include "ops/shape/rules.h"

namespace stridewise::graph_mode {
namespace {

bool is_layer(const Node& node) {
  return lowering_of(node).outline_for_codes.has_value();
}

// A client would read the bytes as its descriptor says, whatever they hold.
void check_description(const Node& node, const ge::TensorDesc& declared, const Operand& result,
                       ge::Format layout) {
  const ge::DataType type =
      client_desc(result.dtype, {}, ge::FORMAT_ND, result.is_int4).GetDataType();
  const ge::DataType stated = Access::stated_type(declared).value_or(type);

  // The vendor's samples describe a layer's int32 sums by the type of its codes.
  const bool is_placeholder =
      is_layer(node) && type == ge::DT_INT32 && (stated == ge::DT_INT8 || stated == ge::DT_INT4);
  if (stated != type && !is_placeholder) {
    fail("it is described as ", name_of(stated), ", but the result is ", name_of(type),
         "; describe it so, and add a Cast if need be");
  }

  if (is_layer(node) && axes_of(layout) != Axes::unnamed &&
      axes_of(result.format) != axes_of(layout)) {
    fail("it is described as ", ge::GetFormatName(result.format), ", but the result is ",
         ge::GetFormatName(layout), " like the input");
  }
}

}  // namespace

const Lowering& lowering_of(const Node& node) {
  for (const auto family : {arithmetic_lowerings(), movement_lowerings(), padding_lowerings(),
                            state_lowerings(), window_lowerings()}) {
    for (const Lowering& row : family) {
      if (row.type == node.type) {
        return row;
      }
    }
  }
  fail("the operator ", node.type, " is not supported");
}

bool widens(const Node& node) {
  const ge::TensorDesc* y = node.outputs.find("y");
  return is_layer(node) && y != nullptr && Access::stated_type(*y) == ge::DT_FLOAT;
}

Axes axes_of(ge::Format format) {
  switch (format) {
    case ge::FORMAT_ND:
    case ge::FORMAT_RESERVED:
    case ge::FORMAT_ALL:
    case ge::FORMAT_NULL:
      return Axes::unnamed;
    case ge::FORMAT_NC:
    case ge::FORMAT_NCL:
    case ge::FORMAT_NCHW:
    case ge::FORMAT_NCDHW:
      return Axes::channels_first;
    case ge::FORMAT_NHWC:
    case ge::FORMAT_NDHWC:
      return Axes::channels_last;
    case ge::FORMAT_HWCN:
    case ge::FORMAT_DHWCN:
      return Axes::spatial_first;
    default:
      fail("format ", ge::GetFormatName(format), " is not supported");
  }
}

ge::Format preferred(ge::Format own, ge::Format inherited) {
  return axes_of(own) != Axes::unnamed ? own : inherited;
}

Dims channels_first_order(Axes axes, int rank) {
  if (axes == Axes::channels_last) {
    return inverse_order(channels_last_order(rank));
  }

  Dims order = all_axes(rank);
  if (axes == Axes::spatial_first) {
    std::rotate(order.begin(), order.end() - 2, order.end());
    std::swap(order[0], order[1]);
  }
  return order;
}

const Operand& Operand::expect_rank(int lowest, int highest) const {
  if (rank() < lowest || rank() > highest) {
    fail(name, " must have rank ", lowest, lowest < highest ? concatenate(" to ", highest) : "",
         ", got shape ", shape);
  }
  return *this;
}

const Operand& Operand::expect_shape(const Dims& expected) const {
  if (shape != expected) {
    fail(name, " must have shape ", expected, ", got ", shape);
  }
  return *this;
}

const Operand& Operand::expect_type(DType expected) const {
  if (dtype != expected) {
    fail(name, " must have type ", expected, ", got ", dtype);
  }
  return *this;
}

Operand Operation::input_or_int4(std::string_view name) const {
  const auto edge = node_.wiring.sources.find(name);
  if (edge == node_.wiring.sources.end()) {
    fail("input '", name, "' is not connected");
  }

  return with_context(concatenate("input '", name, "'"), [&] {
    Operand operand = fetch_(edge->second);
    operand.format = preferred(node_.inputs.find(name)->GetFormat(), operand.format);
    operand.name = name;
    if (widens(node_) && (operand.dtype == DType::float16 || operand.dtype == DType::bfloat16)) {
      operand.dtype = DType::float32;
      operand.id = builder.cast(operand.id, operand.dtype);
    }
    return operand;
  });
}

Operand Operation::input(std::string_view name) const {
  Operand operand = input_or_int4(name);
  if (operand.is_int4) {
    fail(name, " must not have type int4");
  }
  return operand;
}

Operand Operation::indices(std::string_view name) const {
  Operand operand = input(name);
  if (operand.dtype != DType::int32 && operand.dtype != DType::int64) {
    fail(name, " must have type int32 or int64, got ", operand.dtype);
  }
  return operand;
}

std::vector<Operand> Operation::inputs(std::string_view name) const {
  std::vector<Operand> operands;
  for (const std::string& slot : node_.inputs.slots(name)) {
    operands.push_back(input(slot));
  }
  if (operands.empty()) {
    fail("dynamic input '", name, "' has no slots");
  }
  return operands;
}

template <class Value>
const Value& Operation::attribute(std::string_view name, std::string_view kind) const {
  const Value* value = node_.attribute<Value>(name);
  if (value == nullptr) {
    fail("attribute '", name, "' must be ", has_attribute(name) ? kind : "set");
  }
  return *value;
}

int64_t Operation::integer(std::string_view name) const {
  const auto* type = node_.attribute<ge::DataType>(name);
  return type != nullptr ? int64_t{*type} : attribute<int64_t>(name, "an integer");
}

const Node& referent(const Outlet& outlet) {
  const Outlet* at = &outlet;
  while (at->node->has_effects() && at->node->wiring.sources.contains(at->name)) {
    at = &at->node->wiring.sources.at(at->name);
  }
  return *at->node;
}

const Node& Operation::variable(std::string_view input) const {
  const auto source = node_.wiring.sources.find(input);
  if (source == node_.wiring.sources.end() || !referent(source->second).is_variable()) {
    fail(input, " must be connected to a Variable");
  }
  return referent(source->second);
}

float Operation::number(std::string_view name) const {
  return attribute<float>(name, "a float");
}

bool Operation::flag(std::string_view name) const {
  return attribute<bool>(name, "a bool");
}

std::string Operation::text(std::string_view name) const {
  return attribute<ge::AscendString>(name, "a string").GetString();
}

const Integers& Operation::list(std::string_view name) const {
  return attribute<Integers>(name, "a list of integers");
}

const std::vector<Integers>& Operation::table(std::string_view name) const {
  return attribute<std::vector<Integers>>(name, "a list of lists of integers");
}

Axes Operation::data_format() const {
  struct Named {
    std::string_view name;
    ge::Format format;
  };
  static constexpr Named formats[] = {{"NCHW", ge::FORMAT_NCHW},
                                      {"NHWC", ge::FORMAT_NHWC},
                                      {"NCDHW", ge::FORMAT_NCDHW},
                                      {"NDHWC", ge::FORMAT_NDHWC}};
  return axes_of(find_by_name(formats, text("data_format"), "data_format").format);
}

void Operation::set_output(ValueId value, const Operand& like, const std::string& name) {
  const ge::TensorDesc* declared = node_.outputs.find(name);
  const ge::Format own = declared != nullptr ? declared->GetFormat() : ge::FORMAT_ND;
  outputs[name] = {value, builder.dtype(value), builder.shape(value), preferred(own, like.format),
                   like.is_int4};
  if (declared != nullptr) {
    with_context(concatenate("output '", name, "'"),
                 [&] { check_description(node_, *declared, outputs[name], like.format); });
  }
}

int64_t checked_offset_x(const Operation& operation, DType dtype) {
  if (operation.has_input("offset_w")) {
    fail("offset_w is reserved, and must not be connected");
  }

  const int64_t offset = operation.has_attribute("offset_x") ? operation.integer("offset_x") : 0;
  if (offset != 0 && dtype != DType::int8) {
    fail("offset_x must be 0 for ", dtype, ", got ", offset);
  }
  return offset;
}

}  // namespace stridewise::graph_mode
