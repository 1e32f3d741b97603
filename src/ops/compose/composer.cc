#include "ops/compose/composer.h"

#include <algorithm>

#include "core/check.h"
#include "core/fail.h"
#include "ops/elementwise/compare.h"
#include "ops/normalize/rows.h"
#include "ops/pad/pad.h"

namespace stridewise {
namespace {

using SlotKind = Composite::Slot::Kind;

bool lie_alike(const TensorSpec& first, const TensorSpec& second) {
  for (int axis = 0; axis < first.rank(); ++axis) {
    if (first.used_stride(axis) != second.used_stride(axis)) {
      return false;
    }
  }
  return first.dtype == second.dtype;
}

Computation plan_copy(const TensorSpec& to, const TensorSpec& from) {
  if (from.dtype != to.dtype) {
    return plan_cast(from, to, {});
  }
  return [](const Operands& operands) { copy_unchecked(operands.outputs[0], operands.inputs[0]); };
}

}  // namespace

DType real_type(const TensorSpec& spec, std::string_view name) {
  return compute_type(checked_real(spec, name).dtype);
}

void expect_shape(const TensorSpec& spec, const Dims& shape, std::string_view name) {
  if (spec.shape != shape) {
    fail(name, " must have shape ", shape, ", got ", spec.shape);
  }
}

void expect_type_of(const TensorSpec& model, const TensorSpec& spec, std::string_view name) {
  if (spec.dtype != model.dtype) {
    fail(name, " must have type ", model.dtype, ", got ", spec.dtype);
  }
}

Placeholder Composer::add_slot(Composite::Slot slot, const TensorSpec& spec) {
  plan_.slots.push_back(std::move(slot));
  return {spec, static_cast<int>(plan_.slots.size()) - 1};
}

Placeholder Composer::add_input(const TensorSpec& spec, std::optional<View> data) {
  return add_slot({.kind = SlotKind::input, .position = input_count_++, .data = std::move(data)},
                  spec);
}

Placeholder Composer::add_constant(const View& data) {
  return add_slot({.kind = SlotKind::constant, .data = data}, TensorSpec::of(data));
}

Placeholder Composer::temporary(DType dtype, const Dims& shape, Layout layout) {
  return add_slot({.kind = SlotKind::temporary, .bytes = byte_count(shape, dtype)},
                  TensorSpec::dense(dtype, shape, layout));
}

Placeholder Composer::temporary_for(DType dtype, std::initializer_list<Placeholder> inputs) {
  Dims shape;
  for (const Placeholder& input : inputs) {
    shape = broadcast_shape(shape, input.shape);
  }
  const Placeholder& first = *inputs.begin();
  return temporary(dtype, shape,
                   first.shape == shape ? layout_like(shape, first.strides) : Layout::row_major);
}

Placeholder Composer::scalar(const Scalar& value, DType dtype) {
  return add_constant(Tensor::full({}, value, dtype));
}

// A scalar lives only as long as its plan, so its address identifies nothing.
std::optional<View> Composer::constant(const OptionalPlaceholder& x) const {
  if (!x || !plan_.slots[x->slot].data || plan_.slots[x->slot].data->size() <= 1 ||
      x->size() == 0) {
    return std::nullopt;
  }
  const View& whole = *plan_.slots[x->slot].data;
  return whole.as_strided(x->shape, x->strides, whole.offset() + x->offset);
}

Placeholder Composer::add_output(const TensorSpec& spec) {
  return add_slot({.kind = SlotKind::output, .position = output_count_++}, spec);
}

void Composer::assign(const Placeholder& output, const Placeholder& result) {
  STRIDEWISE_DCHECK(result.shape == output.shape);
  Composite::Slot& slot = plan_.slots[result.slot];
  if (slot.kind == SlotKind::temporary && result.offset == 0 && output.offset == 0 &&
      lie_alike(result, output) && slot.bytes == byte_count(output.shape, output.dtype)) {
    slot = plan_.slots[output.slot];
  } else {
    copy(output, result);
  }
}

Computation Composer::finish() && {
  for (Composite::Slot& slot : plan_.slots) {
    if (slot.kind == SlotKind::temporary) {
      slot.position = plan_.temporary_bytes;
      plan_.temporary_bytes = add_scratch(plan_.temporary_bytes, slot.bytes);
    } else if (slot.kind == SlotKind::input) {
      slot.data.reset();
    }
  }
  add_scratch(plan_.temporary_bytes, plan_.step_scratch_bytes);
  return std::move(plan_);
}

void Composer::add_step(Computation work, const std::vector<OptionalPlaceholder>& inputs,
                        const std::vector<Placeholder>& outputs) {
  if (!outputs.empty() &&
      std::ranges::count(outputs, 0, &Placeholder::size) == std::ssize(outputs)) {
    return;
  }

  plan_.step_scratch_bytes = std::max(plan_.step_scratch_bytes, work.scratch_bytes);
  Composite::Step& step = plan_.steps.emplace_back(Composite::Step{std::move(work), {}, outputs});
  for (const OptionalPlaceholder& input : inputs) {
    if (input) {
      step.inputs.push_back(*input);
    }
  }
  STRIDEWISE_DCHECK(step.inputs.size() + outputs.size() <= Composite::max_step_operands);
}

void Composer::copy(const Placeholder& to, const Placeholder& from) {
  const Placeholder spread = from.broadcast_to(to.shape);
  add_step(plan_copy(to, spread), {spread}, {to});
}

Placeholder Composer::copy_as(const Placeholder& x, DType dtype, Layout layout) {
  const Placeholder result = temporary(dtype, x.shape, layout);
  copy(result, x);
  return result;
}

Placeholder Composer::as_type(const Placeholder& x, DType dtype) {
  return x.dtype == dtype ? x : dense(x, dtype, layout_like(x.shape, x.strides));
}

Placeholder Composer::dense(const Placeholder& x, DType dtype, Layout layout) {
  const TensorSpec wanted = TensorSpec::dense(dtype, x.shape, layout);
  if (lie_alike(x, wanted)) {
    return x.as_strided(wanted.shape, wanted.strides);
  }

  // A broadcast constant could be far larger than the model that holds it.
  const std::optional<View> data = constant(x);
  if (!data || byte_count(x.shape, x.dtype) > std::ssize(data->storage())) {
    return copy_as(x, dtype, layout);
  }
  return add_constant(*forms_()->copies.get(ConstantForms::CopyKey::of(*data, wanted), [&] {
    auto form = std::make_shared<const Tensor>(Tensor::empty(x.shape, dtype, layout));
    const MutableView& to = *form;
    plan_copy(wanted, x).run({{&*data, 1}, {&to, 1}, nullptr});
    return form;
  }));
}

Placeholder Composer::reshape(const Placeholder& x, const Dims& shape) {
  try {
    return x.reshape(shape);
  } catch (const Error&) {
    return dense(x, x.dtype).reshape(shape);
  }
}

Placeholder Composer::zeros(DType dtype, const Dims& shape) {
  return copy_as(scalar(Scalar::from_code(dtype, 0), dtype).broadcast_to(shape), dtype);
}

Placeholder Composer::unary(const Unary& function, const Placeholder& x) {
  const Placeholder result = temporary_for(function.output_dtype(x.dtype), {x});
  add_step(function.plan(x, result), {x}, {result});
  return result;
}

Placeholder Composer::binary(Binary function, const Placeholder& x, const Placeholder& y) {
  const Placeholder result = temporary_for(binary_dtype(function, x.dtype), {x, y});
  const std::optional<ComparisonPlan> comparison = ComparisonPlan::find(function, x, y, result);
  add_step(comparison ? Computation(*comparison) : plan_binary(function, x, y, result), {x, y},
           {result});
  return result;
}

Placeholder Composer::map(const MapFunction& function, std::initializer_list<Placeholder> inputs) {
  const Placeholder result = temporary_for(function.compute, inputs);
  const std::vector<TensorSpec> specs(inputs.begin(), inputs.end());
  add_step(MapPlan(function, specs, result), {inputs.begin(), inputs.end()}, {result});
  return result;
}

Placeholder Composer::where(const Placeholder& condition, const Placeholder& x,
                            const Placeholder& y) {
  const Placeholder result = temporary_for(x.dtype, {condition, x, y});
  add_step(plan_where(condition, x, y, result), {condition, x, y}, {result});
  return result;
}

Placeholder Composer::reduce(Reduction reduction, const Placeholder& x, AxisSet axes) {
  const Placeholder result = temporary(x.dtype, axes.collapse(x.shape));
  add_step(ReducePlan(reduction, x, axes, result), {x}, {result});
  return result;
}

Placeholder Composer::multiply(const Placeholder& a, const Placeholder& b,
                               const OptionalPlaceholder& c, const MatMulOptions& options) {
  const Placeholder result = temporary(a.dtype, matmul_shape({a, b, c}, options));
  if (result.size() > 0) {
    MatMulPlan plan = plan_product(a, b, c, result, options);
    count_operations(plan.operations());
    add_step(std::move(plan), {a, b, c}, {result});
  }
  return result;
}

MatMulPlan Composer::plan_product(const TensorSpec& a, const Placeholder& b,
                                  const OptionalPlaceholder& c, const TensorSpec& out,
                                  const MatMulOptions& options) {
  std::shared_ptr<const GemmWeights> weights;
  if (const std::optional<View> matrix = constant(b); matrix && suits_packing(b)) {
    const std::optional<View> bias = constant(c);
    weights = forms_()->matrices.get(
        ConstantForms::MatrixKey::of(*matrix, bias ? bias->data() : nullptr),
        [&] { return matmul_weights(*matrix, bias, std::nullopt, options); });
  }
  return {{a, b, c}, out, options, std::move(weights)};
}

}  // namespace stridewise
