// Reductions, softmax and the normalisations.

#include "ascend/operators/define.h"
#include "ops/normalize/channels.h"
#include "ops/normalize/layer.h"
#include "ops/normalize/softmax.h"
#include "ops/reduce/reduce.h"

namespace stridewise::ascend::operators {
namespace {

// A tensor of rank 0 answers to axis 0 and axis -1.
Operand with_an_axis(const Operand& tensor) {
  return tensor.rank() == 0 ? tensor.reshape(1) : tensor;
}

void add_reduction(Call& call, Reduction reduction, const Operand& self, const Dims& dims,
                   bool keep_dims, DType dtype, const Operand& out) {
  if (reduction == Reduction::mean && !is_floating_point(dtype)) {
    fail("a mean needs a floating-point type, got ", dtype);
  }
  const AxisSet axes = dims.empty() ? AxisSet::from(0) : AxisSet(dims, with_an_axis(self).rank());
  const Dims collapsed = axes.collapse(self.shape);
  const Dims removed = axes.remove(self.shape);
  if (!removed.empty() || with_an_axis(out).shape != Dims(1)) {
    out.expect_shape(keep_dims ? collapsed : removed);
  }

  // Totals are wider than any type, so a copy is needed only to change the kind of number.
  const bool suits =
      is_floating_point(self.dtype) == is_floating_point(dtype) && self.dtype != DType::boolean;
  const DType kind = is_floating_point(dtype) ? DType::float64 : DType::int64;
  const Operand x = call.input_as(suits ? self.dtype : kind, self);

  const Operand totals = out.reshape(collapsed);
  call.add_plan(ReducePlan(reduction, x, axes, totals), {x}, {totals});
}

DType reduced_type(Call& call, aclDataType type, const Operand& out) {
  return type == ACL_DT_UNDEFINED ? out.dtype : parameter::dtype(call, type, "dtype");
}

void add_softmax(Call& call, const Operand& self, const SoftmaxOptions& options,
                 const Operand& out) {
  const Operand x = with_an_axis(self.expect_floats());
  const Operand y = with_an_axis(out.expect_floats().expect_shape(self.shape));
  const SoftmaxPlan plan(x, options, y);
  call.allow_in_place();
  call.add_plan(plan, {x}, {y});
}

// Without gaps, which the fastest kernels need.
Operand given_or(Call& call, const std::optional<Operand>& given, float value, const Dims& shape) {
  if (given) {
    return given->expect_floats();
  }
  Operand filled = call.temporary(DType::float32, shape, {});
  call.add_copy(filled, call.constant(value));
  return filled;
}

double checked_epsilon(double eps) {
  if (!(eps >= 0)) {
    fail("eps must not be negative, got ", Scalar(eps));
  }
  return eps;
}

}  // namespace

OPERATOR(ReduceSum, (input, self), (integers, dims), (value<bool>, keep_dims),
         (value<aclDataType>, dtype), (output, out)) {
  add_reduction(call, Reduction::sum, self, dims, keep_dims, reduced_type(call, dtype, out), out);
}

OPERATOR(Mean, (input, self), (integers, dims), (value<bool>, keep_dims),
         (value<aclDataType>, dtype), (output, out)) {
  add_reduction(call, Reduction::mean, self, dims, keep_dims, reduced_type(call, dtype, out), out);
}

OPERATOR(MeanV2, (input, self), (integers, dims), (value<bool>, keep_dims),
         (value<bool>, noop_with_empty_dims), (output, out)) {
  if (dims.empty() && noop_with_empty_dims) {
    call.add_copy(out.expect_shape(self.shape), self);
  } else {
    add_reduction(call, Reduction::mean, self, dims, keep_dims, out.dtype, out);
  }
}

OPERATOR(GlobalAveragePool, (input, self), (output, out)) {
  Dims spatial;
  for (int axis = 2; axis < self.rank(); ++axis) {
    spatial.push_back(axis);
  }
  add_reduction(call, Reduction::mean, self.expect_rank(3, max_rank).channels_first(), spatial,
                /*keep_dims=*/true, out.dtype, out.channels_first());
}

OPERATOR(Softmax, (input, self), (value<int64_t>, dim), (output, out)) {
  add_softmax(call, self, {.axis = dim}, out);
}

OPERATOR(LogSoftmax, (input, self), (value<int64_t>, dim), (output, out)) {
  add_softmax(call, self, {.axis = dim, .logarithm = true}, out);
}

OPERATOR(BatchNorm, (input, input), (optional_input, weight), (optional_input, bias),
         (optional_state, running_mean), (optional_state, running_variance),
         (value<bool>, training), (value<double>, momentum), (value<double>, eps), (output, output),
         (optional_output, save_mean), (optional_output, save_inverse_deviation)) {
  if (training) {
    fail("training must be false: only inference is supported");
  }

  // Clients point these at the weight and the bias.
  for (const std::optional<Operand>& saved : {save_mean, save_inverse_deviation}) {
    if (saved) {
      call.leave_alone(*saved);
    }
  }

  const Operand x = input.expect_floats().expect_rank(2, max_rank).channels_first();
  const Operand out = output.channels_first().expect_floats().expect_shape(x.shape);
  const Operand scale = given_or(call, weight, 1, x.shape[1]);
  const Operand shift = given_or(call, bias, 0, x.shape[1]);
  const Operand mean = given_or(call, running_mean, 0, x.shape[1]);
  const Operand variance = given_or(call, running_variance, 1, x.shape[1]);

  const auto plan = BatchNormalizationPlan::of_lists(x, {scale, shift, mean, variance},
                                                     checked_epsilon(eps), out);
  call.add_plan(plan, {x, scale, shift, mean, variance}, {out});
}

OPERATOR(LayerNorm, (input, input), (integers, normalized_shape), (optional_input, weight),
         (optional_input, bias), (value<double>, eps), (output, out), (optional_output, mean),
         (optional_output, inverse_deviation)) {
  const int first = input.rank() - normalized_shape.size();
  if (normalized_shape.empty() || first < 0 ||
      Dims(input.shape.begin() + first, input.shape.end()) != normalized_shape) {
    fail("normalized_shape must be one or more of the last sizes of ", input.shape, ", got ",
         normalized_shape);
  }
  const AxisSet axes = AxisSet::from(first);
  out.expect_floats().expect_shape(input.shape);

  // The engine would broadcast these, but this interface does not.
  for (const std::optional<Operand>& term : {weight, bias}) {
    if (term) {
      term->expect_shape(normalized_shape);
    }
  }

  // The statistics may keep the normalised axes or drop them.
  const auto statistic = [&](const std::optional<Operand>& given) -> std::optional<TensorSpec> {
    if (given && given->shape != axes.remove(input.shape)) {
      given->expect_shape(axes.collapse(input.shape));
    }
    return given ? std::optional(axes.restore(*given, input.rank())) : std::nullopt;
  };
  const Operand scale = given_or(call, weight, 1, normalized_shape);
  const LayerNormalizationPlan plan(
      {input, scale, bias, out, statistic(mean), statistic(inverse_deviation)}, axes,
      checked_epsilon(eps));
  call.add_plan(plan, {input, scale, bias}, {out, mean, inverse_deviation});
}

}  // namespace stridewise::ascend::operators
