// Activations and arithmetic. The engine converts elements as it reads and writes them, so tensors
// of different types need no copies.

#include "ascend/operators/define.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"

namespace stridewise::ascend::operators {
namespace {

using Kind = Unary::Kind;

constexpr Unary hard_sigmoid = {Kind::hard_sigmoid, 1.0 / 6, 0.5};

void add_unary(Call& call, const Unary& function, const Operand& self, const Operand& out) {
  out.expect_shape(self.shape);
  const bool becomes_real = !is_floating_point(self.dtype) && is_floating_point(out.dtype);
  const Operand x =
      call.input_as(becomes_real ? promoted_type(out.dtype, DType::float32) : self.dtype, self);
  call.allow_in_place();
  call.add_map(function.plan(x, out), out, x);
}

// Integers are whole already.
void add_rounding(Call& call, Kind kind, const Operand& self, const Operand& out) {
  if (is_floating_point(self.dtype)) {
    add_unary(call, {kind}, self, out);
  } else {
    call.copy(out.expect_shape(self.shape), self);
  }
}

// A scalar's own precision does not count, so a double leaves float32 arithmetic in float32.
// Clients give float scalars to integer tensors too, whose elements must not be rounded for it.
DType type_with(DType tensor, const Scalar& number) {
  if (is_floating_point(tensor) ||
      (tensor == DType::uint64 && !is_floating_point(number.dtype()))) {
    return tensor;
  }
  if (!is_floating_point(number.dtype())) {
    return DType::int64;
  }
  return element_bits(tensor) <= 16 ? DType::float32 : DType::float64;
}

// The second operand of a binary function, and the type in which it meets the first.
struct Other {
  Operand operand;
  DType common;
};

Other read_other(Call& /*call*/, const Operand& self, const Operand& other) {
  return {other, promoted_type(self.dtype, other.dtype)};
}

Other read_other(Call& call, const Operand& self, const Scalar& other) {
  return {call.constant(other), type_with(self.dtype, other)};
}

void add_arithmetic(Call& call, Binary function, DType common, const Operand& self,
                    const Operand& y, const Operand& out, const Scalar& alpha = 1) {
  out.expect_shape(broadcast_shape(self.shape, y.shape));
  call.allow_in_place();

  // A quotient or a power of integers keeps its fraction if the output has room for one.
  if ((function == Binary::divide || function == Binary::power) && !is_floating_point(common)) {
    common = is_floating_point(out.dtype) ? out.dtype : common;
  }

  if (alpha.as<double>() == 1) {
    call.add_map(plan_mixed(function, common, self, y, out), out, self, y);
  } else {
    const Operand factor = call.constant(alpha);
    call.add_map(plan_scaled(function, type_with(common, alpha), self, factor, y, out), out, self,
                 factor, y);
  }
}

template <class TensorOrScalar>
void add_binary(Call& call, Binary function, const Operand& self, const TensorOrScalar& other,
                const Operand& out, const Scalar& alpha = 1) {
  const auto [y, common] = read_other(call, self, other);
  add_arithmetic(call, function, common, self, y, out, alpha);
}

// The output may have any type.
void add_comparison(Call& call, Binary function, const Operand& self, const Operand& other,
                    const Operand& out) {
  out.expect_shape(broadcast_shape(self.shape, other.shape));
  const auto plan =
      out.dtype == DType::boolean ? ComparisonPlan::find(function, self, other, out) : std::nullopt;
  plan ? call.add_step(*plan, {self, other}, {out}) : add_binary(call, function, self, other, out);
}

// As in PyTorch, 0.1 is first rounded to the tensor's precision, and so equals its 0.1.
Placeholder comparable(Call& call, const Operand& self, const Scalar& number) {
  return call.constant(number.to(type_with(self.dtype, number)));
}

void add_quotient_sum(Call& call, const Operand& self, const Operand& dividend,
                      const Operand& divisor, const Scalar& value, const Operand& out) {
  const DType common = promoted_type(promoted_type(dividend.dtype, divisor.dtype), DType::float32);
  const Placeholder quotient = call.temporary_for(common, {dividend, divisor});
  call.add_map(plan_mixed(Binary::divide, common, dividend, divisor, quotient), quotient, dividend,
               divisor);
  add_binary(call, Binary::add, self, Operand(quotient), out, value);
}

void add_masked_fill(Call& call, const Operand& self, const Operand& mask,
                     const Placeholder& value) {
  const Placeholder chosen = mask.expect_type(DType::boolean).spread_to(self.shape);
  call.add_map(plan_where(chosen, value, self, self), self, chosen, value, self);
}

Unary threshold_of(const Scalar& threshold, const Scalar& value) {
  return {Kind::threshold, threshold.as<double>(), value.as<double>()};
}

void add_clamp(Call& call, const Operand& self, const std::optional<Scalar>& min,
               const std::optional<Scalar>& max, const Operand& out) {
  if (!min && !max) {
    fail_with(ACLNN_ERR_PARAM_NULLPTR, "min and max must not both be null");
  }
  out.expect_shape(self.shape);

  // Integers are widened, since a bound need not fit their type.
  const bool is_real = is_floating_point(self.dtype);
  const DType common = type_with(type_with(self.dtype, min.value_or(0)), max.value_or(0));
  const auto bound = [&](const std::optional<Scalar>& given) {
    return given ? OptionalOperand(call.constant(given->to(is_real ? DType::float64 : common)))
                 : std::nullopt;
  };
  const Operand x = call.input_as(common, self);
  const std::optional<Operand> lowest = bound(min);
  const std::optional<Operand> highest = bound(max);

  call.allow_in_place();
  const MapPlan plan = plan_clip(x, lowest, highest, out);
  if (lowest && highest) {
    call.add_map(plan, out, x, *lowest, *highest);
  } else {
    call.add_map(plan, out, x, lowest ? *lowest : *highest);
  }
}

}  // namespace

OPERATOR(Relu, (input, self), (output, out)) {
  add_unary(call, {Kind::relu}, self, out);
}

OPERATOR(InplaceRelu, (in_place, self)) {
  add_unary(call, {Kind::relu}, self, self);
}

OPERATOR(Sigmoid, (input, self), (output, out)) {
  add_unary(call, {Kind::sigmoid}, self, out);
}

OPERATOR(InplaceSigmoid, (in_place, self)) {
  add_unary(call, {Kind::sigmoid}, self, self);
}

OPERATOR(Hardsigmoid, (input, self), (output, out)) {
  add_unary(call, hard_sigmoid, self, out);
}

OPERATOR(InplaceHardsigmoid, (in_place, self)) {
  add_unary(call, hard_sigmoid, self, self);
}

OPERATOR(Hardswish, (input, self), (output, out)) {
  add_unary(call, {Kind::hard_swish}, self, out);
}

OPERATOR(InplaceHardswish, (in_place, self)) {
  add_unary(call, {Kind::hard_swish}, self, self);
}

OPERATOR(Silu, (input, self), (output, out)) {
  add_unary(call, {Kind::swish, 1}, self, out);
}

OPERATOR(Gelu, (input, self), (output, out)) {
  add_unary(call, {Kind::gelu_tanh}, self, out);
}

OPERATOR(GeluV2, (input, self), (gelu_form, approximate), (output, out)) {
  add_unary(call, approximate, self, out);
}

OPERATOR(LeakyRelu, (input, self), (scalar, negative_slope), (output, out)) {
  add_binary(call, Binary::prelu, self, negative_slope, out);
}

OPERATOR(InplaceLeakyRelu, (in_place, self), (scalar, negative_slope)) {
  add_binary(call, Binary::prelu, self, negative_slope, self);
}

OPERATOR(Prelu, (input, x), (input, weight), (output, out)) {
  add_binary(call, Binary::prelu, x, Operand(weight.per_channel_of(x)), out);
}

OPERATOR(Elu, (input, self), (scalar, alpha), (scalar, scale), (scalar, input_scale),
         (output, out)) {
  add_unary(call, {Kind::selu, alpha.as<double>(), scale.as<double>(), input_scale.as<double>()},
            self, out);
}

OPERATOR(Softplus, (input, self), (scalar, beta), (scalar, threshold), (output, out)) {
  add_unary(call, {Kind::soft_ramp, beta.as<double>(), threshold.as<double>()}, self, out);
}

OPERATOR(Mish, (input, x), (output, out)) {
  add_unary(call, {Kind::mish}, x, out);
}

OPERATOR(Threshold, (input, self), (scalar, threshold), (scalar, value), (output, out)) {
  add_unary(call, threshold_of(threshold, value), self, out);
}

OPERATOR(InplaceThreshold, (in_place, self), (scalar, threshold), (scalar, value)) {
  add_unary(call, threshold_of(threshold, value), self, self);
}

OPERATOR(Hardtanh, (input, self), (scalar, min), (scalar, max), (output, out)) {
  add_clamp(call, self, min, max, out);
}

OPERATOR(InplaceHardtanh, (in_place, self), (scalar, min), (scalar, max)) {
  add_clamp(call, self, min, max, self);
}

OPERATOR(Clamp, (input, self), (optional_scalar, min), (optional_scalar, max), (output, out)) {
  add_clamp(call, self, min, max, out);
}

OPERATOR(ClampMin, (input, self), (scalar, bound), (output, out)) {
  add_clamp(call, self, bound, std::nullopt, out);
}

OPERATOR(ClampMax, (input, self), (scalar, bound), (output, out)) {
  add_clamp(call, self, std::nullopt, bound, out);
}

OPERATOR(InplaceClampMax, (in_place, self), (scalar, bound)) {
  add_clamp(call, self, std::nullopt, bound, self);
}

OPERATOR(Abs, (input, self), (output, out)) {
  add_unary(call, {Kind::abs}, self, out);
}

OPERATOR(Acos, (input, self), (output, out)) {
  add_unary(call, {Kind::acos}, self, out);
}

OPERATOR(Atan, (input, self), (output, out)) {
  add_unary(call, {Kind::atan}, self, out);
}

OPERATOR(Cos, (input, self), (output, out)) {
  add_unary(call, {Kind::cos}, self, out);
}

OPERATOR(InplaceCos, (in_place, self)) {
  add_unary(call, {Kind::cos}, self, self);
}

OPERATOR(Erf, (input, self), (output, out)) {
  add_unary(call, {Kind::erf}, self, out);
}

OPERATOR(Exp, (input, self), (output, out)) {
  add_unary(call, {Kind::exp}, self, out);
}

OPERATOR(InplaceExp, (in_place, self)) {
  add_unary(call, {Kind::exp}, self, self);
}

OPERATOR(Log, (input, self), (output, out)) {
  add_unary(call, {Kind::log}, self, out);
}

OPERATOR(Sign, (input, self), (output, out)) {
  add_unary(call, {Kind::sign}, self, out);
}

OPERATOR(Neg, (input, self), (output, out)) {
  add_unary(call, {Kind::negate}, self, out);
}

OPERATOR(Reciprocal, (input, self), (output, out)) {
  add_unary(call, {Kind::reciprocal}, self, out);
}

OPERATOR(Sin, (input, self), (output, out)) {
  add_unary(call, {Kind::sin}, self, out);
}

OPERATOR(InplaceSin, (in_place, self)) {
  add_unary(call, {Kind::sin}, self, self);
}

OPERATOR(Sqrt, (input, self), (output, out)) {
  add_unary(call, {Kind::sqrt}, self, out);
}

OPERATOR(Tanh, (input, self), (output, out)) {
  add_unary(call, {Kind::tanh}, self, out);
}

OPERATOR(Ceil, (input, self), (output, out)) {
  add_rounding(call, Kind::ceil, self, out);
}

OPERATOR(Floor, (input, self), (output, out)) {
  add_rounding(call, Kind::floor, self, out);
}

OPERATOR(Round, (input, self), (output, out)) {
  add_rounding(call, Kind::round, self, out);
}

OPERATOR(Add, (input, self), (input, other), (scalar, alpha), (output, out)) {
  add_binary(call, Binary::add, self, other, out, alpha);
}

OPERATOR(InplaceAdd, (in_place, self), (input, other), (scalar, alpha)) {
  add_binary(call, Binary::add, self, other, self, alpha);
}

OPERATOR(Adds, (input, self), (scalar, other), (scalar, alpha), (output, out)) {
  add_binary(call, Binary::add, self, other, out, alpha);
}

OPERATOR(InplaceAdds, (in_place, self), (scalar, other), (scalar, alpha)) {
  add_binary(call, Binary::add, self, other, self, alpha);
}

OPERATOR(Sub, (input, self), (input, other), (scalar, alpha), (output, out)) {
  add_binary(call, Binary::subtract, self, other, out, alpha);
}

OPERATOR(InplaceSub, (in_place, self), (input, other), (scalar, alpha)) {
  add_binary(call, Binary::subtract, self, other, self, alpha);
}

OPERATOR(Subs, (input, self), (scalar, other), (scalar, alpha), (output, out)) {
  add_binary(call, Binary::subtract, self, other, out, alpha);
}

OPERATOR(InplaceSubs, (in_place, self), (scalar, other), (scalar, alpha)) {
  add_binary(call, Binary::subtract, self, other, self, alpha);
}

OPERATOR(Mul, (input, self), (input, other), (output, out)) {
  add_binary(call, Binary::multiply, self, other, out);
}

OPERATOR(InplaceMul, (in_place, self), (input, other)) {
  add_binary(call, Binary::multiply, self, other, self);
}

OPERATOR(Muls, (input, self), (scalar, other), (output, out)) {
  add_binary(call, Binary::multiply, self, other, out);
}

OPERATOR(InplaceMuls, (in_place, self), (scalar, other)) {
  add_binary(call, Binary::multiply, self, other, self);
}

OPERATOR(Div, (input, self), (input, other), (output, out)) {
  add_binary(call, Binary::divide, self, other, out);
}

OPERATOR(InplaceDiv, (in_place, self), (input, other)) {
  add_binary(call, Binary::divide, self, other, self);
}

OPERATOR(Divs, (input, self), (scalar, other), (output, out)) {
  add_binary(call, Binary::divide, self, other, out);
}

OPERATOR(InplaceDivs, (in_place, self), (scalar, other)) {
  add_binary(call, Binary::divide, self, other, self);
}

OPERATOR(Maximum, (input, self), (input, other), (output, out)) {
  add_binary(call, Binary::maximum, self, other, out);
}

OPERATOR(PowTensorTensor, (input, self), (input, exponent), (output, out)) {
  add_binary(call, Binary::power, self, exponent, out);
}

OPERATOR(InplacePowTensorTensor, (in_place, self), (input, exponent)) {
  add_binary(call, Binary::power, self, exponent, self);
}

OPERATOR(PowTensorScalar, (input, self), (scalar, exponent), (output, out)) {
  add_binary(call, Binary::power, self, exponent, out);
}

OPERATOR(PowScalarTensor, (scalar, self), (input, exponent), (output, out)) {
  add_arithmetic(call, Binary::power, type_with(exponent.dtype, self), call.constant(self),
                 exponent, out);
}

OPERATOR(Addcdiv, (input, self), (input, dividend), (input, divisor), (scalar, value),
         (output, out)) {
  add_quotient_sum(call, self, dividend, divisor, value, out);
}

OPERATOR(InplaceAddcdiv, (in_place, self), (input, dividend), (input, divisor), (scalar, value)) {
  add_quotient_sum(call, self, dividend, divisor, value, self);
}

OPERATOR(Sum, (inputs, tensors), (output, out)) {
  if (tensors.empty()) {
    fail("tensors must not be empty");
  }
  Placeholder total = tensors[0];
  for (const Operand& term : std::span(tensors).subspan(1)) {
    const DType common = compute_type(promoted_type(total.dtype, term.dtype));
    const Placeholder next = call.temporary_for(common, {total, term});
    call.add_map(plan_mixed(Binary::add, common, total, term, next), next, total, term);
    total = next;
  }
  call.set(out, total);
}

OPERATOR(GtScalar, (input, self), (scalar, other), (output, out)) {
  add_comparison(call, Binary::greater, self, comparable(call, self, other), out);
}

OPERATOR(EqTensor, (input, self), (input, other), (output, out)) {
  add_comparison(call, Binary::equal, self, other, out);
}

OPERATOR(LogicalNot, (input, self), (output, out)) {
  add_comparison(call, Binary::equal, self, call.scalar(0, self.dtype), out);
}

OPERATOR(InplaceMaskedFillScalar, (in_place, self), (input, mask), (scalar, value)) {
  add_masked_fill(call, self, mask, call.element_of(self, value));
}

OPERATOR(InplaceMaskedFillTensor, (in_place, self), (input, mask), (input, value)) {
  add_masked_fill(call, self, mask, call.input_as(self.dtype, value).spread_to(self.shape));
}

}  // namespace stridewise::ascend::operators
