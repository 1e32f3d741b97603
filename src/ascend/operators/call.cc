#include "ascend/operators/call.h"

#include <algorithm>

#include "ascend/runtime/checking.h"
#include "core/overlap.h"
#include "ops/elementwise/unary.h"
#include "ops/pad/pad.h"
#include "ops/reduce/totals.h"
#include "stridewise/runtime.h"

namespace stridewise::ascend::operators {
namespace {

bool names_plain_axes(aclFormat format) {
  constexpr aclFormat plain[] = {ACL_FORMAT_UNDEFINED, ACL_FORMAT_ND,    ACL_FORMAT_NC,
                                 ACL_FORMAT_NCL,       ACL_FORMAT_NCHW,  ACL_FORMAT_NHWC,
                                 ACL_FORMAT_HWCN,      ACL_FORMAT_NCDHW, ACL_FORMAT_NDHWC};
  return std::find(std::begin(plain), std::end(plain), format) != std::end(plain);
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

    Executor planned = call.finish();
    const int64_t bytes = planned.workspace_bytes;
    *executor = make_handle(std::move(planned));
    *workspace_size = bytes;
  });
}

Operand Call::bind(const aclTensor& tensor, DType dtype, std::string_view name) {
  if (!names_plain_axes(tensor.format)) {
    fail(name, " has format ", static_cast<int>(tensor.format),
         ", which is blocked or unknown; only formats that name plain axes are supported");
  }

  const int64_t bytes = tensor.highest - tensor.lowest + 1;
  const Operand operand = {{dtype, tensor.shape, tensor.strides},
                           static_cast<int>(program_.slots.size()),
                           bytes == 0 ? 0 : tensor.offset - tensor.lowest * 8 / element_bits(dtype),
                           name,
                           tensor.format};

  TensorParameter& parameter = parameters_.back();
  if (parameter.access != Access::read && overlaps_itself(operand.outline())) {
    fail(name, " is written, so it must not overlap itself; got shape ", operand.shape,
         " with strides ", operand.strides);
  }

  parameter.members.push_back(
      {&tensor, {tensor.data, tensor.lowest, tensor.highest, parameter.access, name}});
  program_.slots.push_back({operand, parameter.access, tensor.lowest, bytes});
  return operand;
}

void Call::leave_alone(const Operand& operand) {
  Program::Slot& slot = program_.slots[operand.slot];
  slot.start = slot.bytes = 0;

  int index = 0;
  for (TensorParameter& parameter : parameters_) {
    for (BoundTensor& member : parameter.members) {
      if (index++ == operand.slot) {
        member.range = {};
      }
    }
  }
}

void Call::add_step(Step step, int64_t scratch_bytes) {
  program_.steps.push_back(std::move(step));
  program_.scratch_bytes = std::max(program_.scratch_bytes, scratch_bytes);
}

void Call::add_plan(Computation work, OperandList inputs, OperandList outputs) {
  const auto present = [](OperandList list) {
    std::vector<Operand> operands;
    for (const std::optional<Operand>& operand : list) {
      if (operand) {
        operands.push_back(*operand);
      }
    }
    return operands;
  };

  const auto step = [run = std::move(work.run), read = present(inputs),
                     written = present(outputs)](const Frame& frame) {
    run({frame.views<View>(read), frame.views<MutableView>(written), frame.scratch});
  };
  add_step(step, work.scratch_bytes);
}

void Call::add_copy(const Operand& out, const Operand& source) {
  const Operand spread = source.broadcast_to(out.shape);
  if (out.is_empty()) {
    return;
  }
  if (source.dtype == out.dtype) {
    add_step([=](const Frame& frame) { copy_unchecked(frame[out], frame[spread]); });
  } else {
    add_map(plan_cast(spread, out, {}), out, spread);
  }
}

Operand Call::temporary(DType dtype, const Dims& shape, const Operand& model) {
  Operand operand = {TensorSpec::dense(dtype, shape, layout_like(model.shape, model.strides)),
                     static_cast<int>(program_.slots.size()), 0, model.name};

  const int64_t bytes = byte_count(shape, dtype);
  program_.slots.push_back({operand, Access::write, program_.temporary_bytes, bytes});
  program_.temporary_bytes = add_scratch(program_.temporary_bytes, bytes);
  return operand;
}

Operand Call::constant(const Scalar& value) {
  Operand element = temporary(value.dtype(), {}, {});
  add_step([=](const Frame& frame) { frame[element].set({}, value); });
  return element;
}

Operand Call::input_as(DType dtype, const Operand& input) {
  if (input.dtype == dtype) {
    return input;
  }

  // What is broadcast is converted once, and a transposed matrix stays transposed.
  Operand distinct = input;
  for (int axis = 0; axis < input.rank(); ++axis) {
    distinct.shape[axis] = std::min(input.shape[axis], input.strides[axis] == 0 ? 1 : INT64_MAX);
  }
  Operand converted = temporary(dtype, distinct.shape, distinct);
  int64_t stride = 1;
  for (const int axis : axes_by_stride(distinct.shape, distinct.strides)) {
    converted.strides[axis] = std::exchange(stride, stride * distinct.shape[axis]);
  }

  add_copy(converted, distinct);
  return converted.broadcast_to(input.shape);
}

Operand Call::output_as(DType dtype, const Operand& out) {
  if (out.dtype == dtype) {
    return out;
  }
  return stand_ins_.emplace_back(out, temporary(dtype, out.shape, out)).second;
}

Executor Call::finish() {
  for (const auto& [out, stand_in] : stand_ins_) {
    add_copy(out, stand_in);
  }

  const auto is_written = [](const Program::Slot& slot) {
    return slot.access != Access::read && slot.bytes > 0;
  };
  size_t given = 0;
  for (const TensorParameter& parameter : parameters_) {
    given += parameter.members.size();
  }
  if (std::none_of(program_.slots.begin(), program_.slots.begin() + given, is_written)) {
    program_.steps.clear();
  }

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
