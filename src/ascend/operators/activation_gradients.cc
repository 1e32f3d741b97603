// The gradients of functions of each element.

#include "ascend/operators/define.h"
#include "ops/gradient/activations.h"

namespace stridewise::ascend::operators {
namespace {

void add_derivative(Call& call, const Derivative& derivative, const Operand& dy, const Operand& x,
                    const Operand& dx) {
  const DType common = promoted_type(dy.expect_floats().dtype, x.expect_floats().dtype);
  dy.expect_shape(x.shape);
  dx.expect_floats().expect_shape(x.shape);
  call.allow_in_place();
  call.add_map(MapPlan(derivative.function(common), {x, dy}, dx), dx, x, dy);
}

}  // namespace

OPERATOR(ThresholdBackward, (input, dy), (input, self), (scalar, threshold), (output, dx)) {
  add_derivative(call, {Curve::threshold, {threshold.as<double>()}}, dy, self, dx);
}

OPERATOR(LeakyReluBackward, (input, dy), (input, self), (scalar, negative_slope),
         (value<bool>, self_is_result), (output, dx)) {
  if (self_is_result && negative_slope.as<double>() < 0) {
    fail(
        "with a negative slope the result does not tell the input's sign, so self_is_result must "
        "be false");
  }
  add_derivative(call, {Curve::leaky_relu, {negative_slope.as<double>()}}, dy, self, dx);
}

OPERATOR(SigmoidBackward, (input, dy), (input, y), (output, dx)) {
  add_derivative(call, {Curve::sigmoid_result}, dy, y, dx);
}

OPERATOR(TanhBackward, (input, dy), (input, y), (output, dx)) {
  add_derivative(call, {Curve::tanh_result}, dy, y, dx);
}

OPERATOR(SiluBackward, (input, dy), (input, x), (output, dx)) {
  add_derivative(call, {Curve::silu}, dy, x, dx);
}

OPERATOR(GeluBackward, (input, dy), (input, x), (output, dx)) {
  add_derivative(call, {Curve::gelu_tanh}, dy, x, dx);
}

OPERATOR(GeluBackwardV2, (input, dy), (input, x), (text, approximate), (output, dx)) {
  if (approximate != "none" && approximate != "tanh") {
    fail("approximate must be none or tanh, got '", approximate, "'");
  }
  add_derivative(call, {approximate == "tanh" ? Curve::gelu_tanh : Curve::gelu}, dy, x, dx);
}

OPERATOR(HardsigmoidBackward, (input, dy), (input, x), (output, dx)) {
  add_derivative(call, {Curve::hard_sigmoid, {1.0 / 6, 0.5}}, dy, x, dx);
}

OPERATOR(HardswishBackward, (input, dy), (input, x), (output, dx)) {
  add_derivative(call, {Curve::hard_swish}, dy, x, dx);
}

OPERATOR(HardtanhBackward, (input, dy), (input, x), (scalar, min), (scalar, max), (output, dx)) {
  add_derivative(call, {Curve::clip, {min.as<double>(), max.as<double>()}}, dy, x, dx);
}

OPERATOR(EluBackward, (input, dy), (scalar, alpha), (scalar, scale), (scalar, input_scale),
         (value<bool>, is_result), (input, self_or_result), (output, dx)) {
  const MapConstants constants = {alpha.as<double>(), scale.as<double>(), input_scale.as<double>()};
  add_derivative(call, {is_result ? Curve::elu_result : Curve::elu, constants}, dy, self_or_result,
                 dx);
}

OPERATOR(SoftplusBackward, (input, dy), (input, x), (scalar, beta), (scalar, threshold),
         (output, dx)) {
  add_derivative(call, {Curve::softplus, {beta.as<double>(), threshold.as<double>()}}, dy, x, dx);
}

OPERATOR(MishBackward, (input, dy), (input, x), (output, dx)) {
  add_derivative(call, {Curve::mish}, dy, x, dx);
}

OPERATOR(PreluBackward, (input, dy), (input, x), (input, weight), (output, dx), (output, dweight)) {
  const auto [of_x, of_slopes] = prelu_gradients(call, x, weight.per_channel_of(x), dy);
  call.set(dx.expect_floats(), of_x);
  call.set(dweight.expect_floats(), of_slopes.reshape(weight.shape));
}

}  // namespace stridewise::ascend::operators
