#include "ops/normalize/norms.h"

#include <cmath>

#include "core/fail.h"
#include "ops/elementwise/plain.h"
#include "ops/resample/plan.h"

namespace stridewise {
namespace {

Placeholder widened_reals(Composer& composer, const Placeholder& x) {
  return composer.as_type(x, real_type(x, "x"));
}

Placeholder raised(Composer& composer, const Placeholder& x, double power) {
  return power == 1     ? x
         : power == 0.5 ? composer.unary({Unary::Kind::sqrt}, x)
                        : composer.binary(Binary::power, x, composer.scalar(power, x.dtype));
}

Placeholder norm_terms(Composer& composer, const Placeholder& x, double p) {
  if (!(p > 0)) {
    fail("p must be positive, got ", Scalar(p));
  }
  const Placeholder reals = widened_reals(composer, x);
  return raised(composer, p == 2 ? reals : composer.unary({Unary::Kind::abs}, reals), p);
}

Placeholder deviations(Composer& composer, const Placeholder& x, AxisSet axes) {
  const Placeholder reals = widened_reals(composer, x);
  return composer.binary(Binary::subtract, reals, composer.reduce(Reduction::mean, reals, axes));
}

Placeholder mean_square(Composer& composer, const Placeholder& reals, AxisSet axes) {
  const double count = element_count(axes.others().collapse(reals.shape));
  return composer.binary(Binary::divide, composer.reduce(Reduction::sum_of_squares, reals, axes),
                         composer.scalar(count, reals.dtype));
}

}  // namespace

Placeholder norms_over(Composer& composer, const Placeholder& x, AxisSet axes, double p) {
  if (p == 1 || p == 2) {
    return composer.reduce(p == 1 ? Reduction::l1 : Reduction::l2, widened_reals(composer, x),
                           axes);
  }
  return raised(composer, composer.reduce(Reduction::sum, norm_terms(composer, x, p), axes), 1 / p);
}

Placeholder general_norms(Composer& composer, const Placeholder& x, AxisSet axes, double p) {
  if (!(p <= 0) && !std::isinf(p)) {
    return norms_over(composer, x, axes, p);
  }
  const Placeholder sizes = composer.unary({Unary::Kind::abs}, widened_reals(composer, x));
  if (std::isinf(p)) {
    return composer.reduce(p > 0 ? Reduction::maximum : Reduction::minimum, sizes, axes);
  }
  if (p == 0) {
    return composer.reduce(Reduction::sum, composer.unary({Unary::Kind::sign}, sizes), axes);
  }
  return raised(composer, composer.reduce(Reduction::sum, raised(composer, sizes, p), axes), 1 / p);
}

Placeholder pool_norms(Composer& composer, const Placeholder& x, PoolOptions window, double p) {
  window.kind = PoolKind::average;
  window.divisor = 1;
  const Placeholder terms = norm_terms(composer, x, p);
  const Pooling pooling(terms, window);
  const Placeholder sums = composer.temporary(terms.dtype, pooling.output_shape(),
                                              layout_like(terms.shape, terms.strides));
  if (sums.size() > 0) {
    composer.add_step(std::make_shared<const ResamplePlan>(terms, sums, pooling.filter()), {terms},
                      {sums});
  }
  return raised(composer, sums, 1 / p);
}

Placeholder divide_by_norms(Composer& composer, const Placeholder& x, int64_t axis, double p) {
  const Placeholder reals = widened_reals(composer, x);
  const Placeholder norms = norms_over(composer, reals, AxisSet::only(axis, x.rank()), p);

  // Only zeros have a norm of 0, and any other divisor leaves them so.
  const auto nonzero = []<class T>(T norm) { return norm == 0 ? T{1} : norm; };
  const MapForms forms = {plain::kernel<float, 1>(nonzero), plain::kernel<double, 1>(nonzero)};
  composer.add_step(MapPlan(MapFunction::choose(forms, norms.dtype), {norms}, norms), {norms},
                    {norms});
  return composer.binary(Binary::divide, reals, norms);
}

Placeholder variances_over(Composer& composer, const Placeholder& x, AxisSet axes) {
  return mean_square(composer, deviations(composer, x, axes), axes);
}

Placeholder standardize(Composer& composer, const Placeholder& x, AxisSet axes, double epsilon) {
  const Placeholder centred = deviations(composer, x, axes);
  const Placeholder variances = mean_square(composer, centred, axes);
  return composer.binary(Binary::divide, centred,
                         composer.binary(Binary::add, raised(composer, variances, 0.5),
                                         composer.scalar(epsilon, centred.dtype)));
}

}  // namespace stridewise
