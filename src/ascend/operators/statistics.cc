// Operators along axes: reductions, softmax, running sums and sorting.

#include "ascend/operators/define.h"
#include "ops/gradient/activations.h"
#include "ops/normalize/norms.h"
#include "ops/normalize/softmax.h"
#include "ops/reduce/cumulative.h"
#include "ops/reduce/reduce.h"
#include "ops/select/top.h"

namespace stridewise::ascend::operators {
namespace {

AxisSet reduced_axes(const Operand& self, const Dims& dims) {
  return dims.empty() ? AxisSet::from(0) : AxisSet(dims, self.with_an_axis().rank());
}

// Checks `out`, and gives it the rank of `self`. One number may have shape [] or [1] in any case.
Operand collapsed(const Operand& out, const Operand& self, AxisSet axes, bool keep_dims) {
  const Dims kept = axes.collapse(self.shape);
  const Dims removed = axes.remove(self.shape);
  if (!removed.empty() || out.with_an_axis().shape != Dims(1)) {
    out.expect_shape(keep_dims ? kept : removed);
  }
  return out.as(out.reshape(kept));
}

void add_reduction(Call& call, Reduction reduction, const Operand& self, const Dims& dims,
                   bool keep_dims, DType dtype, const Operand& out) {
  if (reduction == Reduction::mean && !is_floating_point(dtype)) {
    fail("a mean needs a floating-point type, got ", dtype);
  }
  const AxisSet axes = reduced_axes(self, dims);
  const Operand totals = collapsed(out, self, axes, keep_dims);

  // Totals are wider than any type, so a copy is needed only to change the kind of number.
  const bool suits =
      is_floating_point(self.dtype) == is_floating_point(dtype) && self.dtype != DType::boolean;
  const DType kind = is_floating_point(dtype) ? DType::float64 : DType::int64;
  const Operand x = call.input_as(suits ? self.dtype : kind, self);

  call.add_step(ReducePlan(reduction, x, axes, totals), {x}, {totals});
}

DType reduced_type(Call& call, aclDataType type, const Operand& out) {
  return type == ACL_DT_UNDEFINED ? out.dtype : parameter::dtype(call, type, "dtype");
}

void add_softmax(Call& call, const Operand& self, const SoftmaxOptions& options,
                 const Operand& out) {
  const Operand x = self.expect_floats().with_an_axis();
  const Operand y = out.expect_floats().expect_shape(self.shape).with_an_axis();
  const SoftmaxPlan plan(x, options, y);
  call.allow_in_place();
  call.add_step(plan, {x}, {y});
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
    call.copy(out.expect_shape(self.shape), self);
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

OPERATOR(SoftmaxBackward, (input, dy), (input, y), (value<int64_t>, dim), (output, dx)) {
  call.set(dx.with_an_axis(),
           softmax_gradient(call, y.with_an_axis(), dy.with_an_axis(), dim, /*logarithm=*/false));
}

OPERATOR(LogSoftmaxBackward, (input, dy), (input, y), (value<int64_t>, dim), (output, dx)) {
  call.set(dx.with_an_axis(),
           softmax_gradient(call, y.with_an_axis(), dy.with_an_axis(), dim, /*logarithm=*/true));
}

OPERATOR(SoftmaxCrossEntropyWithLogits, (input, features), (input, labels), (output, loss),
         (output, backprop)) {
  const auto [losses, gradient] = cross_entropy(call, features.expect_rank(2, 2), labels);
  call.set(loss, losses.reshape(features.shape[0]));
  call.set(backprop, gradient);
}

OPERATOR(Norm, (input, self), (scalar, p), (integers, dims), (value<bool>, keep_dims),
         (output, out)) {
  const AxisSet axes = reduced_axes(self, dims);
  call.set(collapsed(out, self, axes, keep_dims),
           general_norms(call, self.expect_floats(), axes, p.as<double>()));
}

OPERATOR(ArgMax, (input, self), (value<int64_t>, dim), (value<bool>, keep_dim), (output, out)) {
  const Operand x = self.with_an_axis();
  const AxisSet axes = AxisSet::only(x.axis_of(dim), x.rank());
  const Placeholder places = call.temporary(DType::int64, axes.collapse(x.shape));
  call.add_step(ArgReducePlan(x, {.axis = dim}, places), {x}, {places});
  call.set(collapsed(out.expect_indices(), x, axes, keep_dim), places);
}

OPERATOR(Argsort, (input, self), (value<int64_t>, dim), (value<bool>, descending), (output, out)) {
  const Operand x = self.with_an_axis();
  call.set(out.expect_indices().with_an_axis(),
           top_elements(call, x, x.shape[x.axis_of(dim)], {dim, descending}).indices);
}

OPERATOR(Topk, (input, self), (value<int64_t>, k), (value<int64_t>, dim), (value<bool>, largest),
         (value<bool>, sorted), (output, values), (output, indices)) {
  const Operand x = self.with_an_axis();
  const TopElements top = top_elements(call, x, k, {x.axis_of(dim), largest});
  call.set(values.expect_type(x.dtype).with_an_axis(), top.values);
  call.set(indices.expect_indices().with_an_axis(), top.indices);
}

OPERATOR(Cumsum, (input, self), (value<int64_t>, dim), (value<aclDataType>, dtype), (output, out)) {
  const Operand x = call.input_as(reduced_type(call, dtype, out), self.with_an_axis());
  call.set(out.with_an_axis(), accumulate(call, x, {.axis = x.axis_of(dim)}));
}

}  // namespace stridewise::ascend::operators
