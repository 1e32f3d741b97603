#include "ascend/operators/call.h"

#include <algorithm>

#include "ascend/runtime/checking.h"
#include "core/overlap.h"
#include "stridewise/runtime.h"

namespace stridewise::ascend::operators {
namespace {

void check_writable(const Operand& operand) {
  if (overlaps_itself(stand_in(operand))) {
    fail(operand.name, " is written, so it must not overlap itself; got shape ", operand.shape,
         " with strides ", operand.strides);
  }
}

// The engine reads its variables when it first computes. On a stream that is too late to refuse.
void check_engine_settings() {
  num_threads();
  instruction_set();
}

}  // namespace

aclnnStatus Call::phase_one(std::string_view name, uint64_t* workspace_size,
                            aclOpExecutor** executor, FunctionRef<void(Call&)> plan) noexcept {
  return guard_aclnn(name, [&] {
    required(workspace_size, "workspace_size");
    required(executor, "executor");
    check_engine_settings();

    Call call;
    plan(call);

    Executor planned = call.make_executor();
    const int64_t bytes = planned.workspace_bytes;
    *executor = make_handle(std::move(planned));
    *workspace_size = bytes;
  });
}

Operand Call::bind(const aclTensor& tensor, DType dtype, std::string_view name, bool may_change) {
  TensorParameter& parameter = parameters_.back();
  const TensorSpec spec = {dtype, tensor.shape, tensor.strides};
  const bool is_output = parameter.access != Access::read || may_change;
  Operand operand = {is_output ? add_output(spec) : add_input(spec), name, tensor.format};
  if (parameter.access != Access::read) {
    check_writable(operand);
  }

  const int64_t bytes = tensor.highest - tensor.lowest + 1;
  const int64_t offset = bytes == 0 ? 0 : tensor.offset - tensor.lowest * 8 / element_bits(dtype);
  parameter.members.push_back(
      {&tensor, {tensor.data, tensor.lowest, tensor.highest, parameter.access, name}});
  program_.arguments.push_back({spec, parameter.access, is_output, tensor.lowest, bytes, offset});
  return operand;
}

// The client's tensors take the first slots.
DeviceRange& Call::range_of(const Operand& operand) {
  size_t index = operand.slot;
  auto parameter = parameters_.begin();
  for (; index >= parameter->members.size(); ++parameter) {
    index -= parameter->members.size();
  }
  return parameter->members[index].range;
}

void Call::leave_alone(const OptionalOperand& operand) {
  if (operand) {
    Program::Argument& argument = program_.arguments[operand->slot];
    argument = {TensorSpec::dense(operand->dtype, 0), argument.access, argument.is_output, 0, 0, 0};
    range_of(*operand) = {};
  }
}

void Call::set(const Operand& out, const Placeholder& result) {
  out.expect_shape(result.shape);
  program_.arguments[out.slot].access == Access::write ? assign(out, result) : copy(out, result);
}

void Call::update(const Operand& state, const Placeholder& result) {
  check_writable(state);
  program_.arguments[state.slot].access = range_of(state).access = Access::read_and_write;
  set(state, result);
}

Operand Call::input_as(DType dtype, const Operand& input) {
  if (input.dtype == dtype) {
    return input;
  }

  // What is broadcast is converted once, and a transposed matrix stays transposed.
  Placeholder distinct = input;
  for (int axis = 0; axis < input.rank(); ++axis) {
    distinct.shape[axis] = std::min(input.shape[axis], input.strides[axis] == 0 ? 1 : INT64_MAX);
  }
  Placeholder converted = temporary(dtype, distinct.shape);
  int64_t stride = 1;
  for (const int axis : axes_by_stride(distinct.shape, distinct.strides)) {
    converted.strides[axis] = std::exchange(stride, stride * distinct.shape[axis]);
  }

  copy(converted, distinct);
  return input.as(converted.broadcast_to(input.shape));
}

Operand Call::output_as(DType dtype, const Operand& out) {
  if (out.dtype == dtype) {
    return out;
  }
  return stand_ins_.emplace_back(out, out.as(temporary_for(dtype, {out}))).second;
}

Executor Call::make_executor() {
  if (!has_work_) {
    return {std::move(parameters_), 0, nullptr};
  }
  for (const auto& [out, stand_in] : stand_ins_) {
    copy(out, stand_in);
  }

  const auto is_written = [](const Program::Argument& argument) {
    return argument.access != Access::read && argument.bytes > 0;
  };
  program_.plan = std::ranges::any_of(program_.arguments, is_written) ? std::move(*this).finish()
                                                                      : Composer().finish();

  // Asking for no workspace suits every client. Checked mode always asks for one, as a card may.
  const int64_t workspace_bytes = program_.workspace_bytes();
  auto run = [program = std::move(program_)](std::span<std::byte* const> data,
                                             std::byte* workspace) {
    program.run(data, workspace);
  };
  return {std::move(parameters_), is_checking() ? workspace_bytes : 0,
          std::make_shared<const Work>(std::move(run))};
}

}  // namespace stridewise::ascend::operators
