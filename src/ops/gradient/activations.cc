#include "ops/gradient/activations.h"

#include "ops/normalize/softmax.h"

namespace stridewise {
namespace {

// The type to compute in.
DType checked_pair(const Placeholder& x, const Placeholder& dy, std::string_view name = "dy") {
  expect_shape(dy, x.shape, name);
  return promoted_type(real_type(x, "the input"), real_type(dy, name));
}

}  // namespace

Placeholder differentiate(Composer& composer, const Derivative& derivative, const Placeholder& x,
                          const Placeholder& dy) {
  return composer.map(derivative.function(checked_pair(x, dy)), {x, dy});
}

GradientPair prelu_gradients(Composer& composer, const Placeholder& x, const Placeholder& slopes,
                             const Placeholder& dy) {
  const DType dtype = checked_pair(x, dy);
  const Placeholder inputs = composer.as_type(x, dtype);
  const Placeholder gradients = composer.as_type(dy, dtype);
  const Placeholder zero = composer.scalar(0, dtype);
  const Placeholder passes = composer.binary(Binary::greater, inputs, zero);
  const auto times = [&](const Placeholder& factors) {
    return composer.binary(Binary::multiply, gradients, composer.as_type(factors, dtype));
  };
  return {composer.where(passes, gradients, times(slopes)),
          composer.reduce(Reduction::sum, composer.where(passes, zero, times(inputs)),
                          AxisSet::of_size_one(slopes.shape))};
}

GradientPair swiglu_gradients(Composer& composer, const Placeholder& a, const Placeholder& b,
                              const Placeholder& dy) {
  const DType dtype = checked_pair(a, dy);
  const auto times = [&](const Placeholder& factors) {
    return composer.binary(Binary::multiply, composer.as_type(dy, dtype), factors);
  };
  return {differentiate(composer, {Curve::silu}, a, times(composer.as_type(b, dtype))),
          times(composer.unary({Unary::Kind::swish, 1}, composer.as_type(a, dtype)))};
}

Placeholder softmax_gradient(Composer& composer, const Placeholder& y, const Placeholder& dy,
                             int64_t axis, bool logarithm) {
  using enum Binary;
  const DType dtype = checked_pair(y, dy);
  const AxisSet axes = AxisSet::only(axis, y.rank());
  const Placeholder results = composer.as_type(y, dtype);
  const Placeholder gradients = composer.as_type(dy, dtype);
  if (logarithm) {
    const Placeholder totals = composer.reduce(Reduction::sum, gradients, axes);
    const Placeholder shares = composer.unary({Unary::Kind::exp}, results);
    return composer.binary(subtract, gradients, composer.binary(multiply, shares, totals));
  }
  const Placeholder totals =
      composer.reduce(Reduction::sum, composer.binary(multiply, gradients, results), axes);
  return composer.binary(multiply, results, composer.binary(subtract, gradients, totals));
}

GradientPair cross_entropy(Composer& composer, const Placeholder& logits,
                           const Placeholder& labels) {
  const DType dtype = checked_pair(logits, labels, "labels");
  const Placeholder x = composer.as_type(logits, dtype);
  const Placeholder weights = composer.as_type(labels, dtype);
  const Placeholder logs = composer.temporary(dtype, x.shape);
  composer.add_step(SoftmaxPlan(x, {.logarithm = true}, logs), {x}, {logs});

  // A class that is masked out has no weight, and must not turn its row's loss into NaN.
  const Placeholder zero = composer.scalar(0, dtype);
  const Placeholder terms = composer.where(composer.binary(Binary::equal, weights, zero), zero,
                                           composer.binary(Binary::multiply, weights, logs));
  const Placeholder sums = composer.reduce(Reduction::sum, terms, AxisSet::only(-1, x.rank()));
  return {composer.unary({Unary::Kind::negate}, sums),
          composer.binary(Binary::subtract, composer.unary({Unary::Kind::exp}, logs), weights)};
}

}  // namespace stridewise
