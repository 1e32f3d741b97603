// The operators that change variables, or hand them out.

#include "ascend/ge/lowering/operation.h"
#include "ascend/ge/lowering/tensors.h"
#include "ascend/ge/values.h"
#include "core/fail.h"
#include "core/shape.h"

namespace stridewise::graph_mode {
namespace {

void assign(Operation& operation) {
  const Node& variable = operation.variable("ref");
  const ge::TensorDesc declared = declared_desc(variable);
  const Operand value = operation.input("value");
  if (const auto type = Access::stated_type(declared)) {
    value.expect_type(engine_type(*type));
  }
  if (operation.flag("validate_shape") && is_static(declared) &&
      !declared.GetShape().GetDims().empty()) {
    value.expect_shape(engine_shape(declared));
  }

  operation.set_output(value.id, {.format = preferred(declared.GetFormat(), value.format)}, "ref");
  operation.updates.emplace_back(&variable, operation.outputs["ref"]);
}

ValueId rate_of(Operation& operation, std::string_view name, DType dtype) {
  const Operand rate = operation.input(name).expect_type(dtype);
  if (element_count(rate.shape) != 1) {
    fail(name, " must have one element, got shape ", rate.shape);
  }
  return operation.builder.node(Op::Reshape, {rate.id, operation.builder.list({})});
}

void apply_momentum(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand weights = operation.input("var");
  const auto like_weights = [&](std::string_view name) -> Operand {
    return operation.input(name).expect_type(weights.dtype).expect_shape(weights.shape);
  };
  Operand velocity = like_weights("accum");
  const ValueId gradient = like_weights("grad").id;
  const ValueId rate = rate_of(operation, "lr", weights.dtype);
  const ValueId momentum = rate_of(operation, "momentum", weights.dtype);

  const auto advanced = [&](ValueId from) {
    return builder.node(Op::Add, {builder.node(Op::Mul, {from, momentum}), gradient});
  };
  velocity.id = advanced(velocity.id);
  const ValueId direction = operation.flag("use_nesterov") ? advanced(velocity.id) : velocity.id;
  const ValueId step = builder.node(Op::Mul, {direction, rate});
  operation.set_output(builder.node(Op::Sub, {weights.id, step}), weights, "var");

  operation.updates.emplace_back(&operation.variable("accum"), velocity);
  operation.updates.emplace_back(&operation.variable("var"), operation.outputs["var"]);
}

void save(Operation& operation) {
  for (const Operand& tensor : operation.inputs("tensors")) {
    operation.saved[operation.source_name(tensor.name)] = tensor;
  }
}

}  // namespace

std::span<const Lowering> state_lowerings() {
  static constexpr Lowering rows[] = {
      {"ApplyMomentum", apply_momentum},
      {"Assign", assign},
      {"Save", save},
  };
  return rows;
}

}  // namespace stridewise::graph_mode
