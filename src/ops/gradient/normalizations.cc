#include "ops/gradient/normalizations.h"

#include "ops/elementwise/plain.h"
#include "ops/normalize/channels.h"

namespace stridewise {
namespace {

MapFunction recentring_function(DType dtype) {
  const auto recentre = [](double g, double mean, double h, double slope, double factor) {
    return (g - mean - h * slope) * factor;
  };
  return MapFunction::choose(
      {kernels::table<kernels::MapKernels>().recentre, plain::kernel<double, 5>(recentre)}, dtype);
}

}  // namespace

NormalizationGradients normalization_gradients(Composer& composer, const Normalization& forward,
                                               const Placeholder& dy, WantedGradients wanted) {
  expect_shape(dy, forward.x.shape, "dy");
  const DType dtype = promoted_type(real_type(forward.x, "the input"), real_type(dy, "dy"));
  const auto times = [&](const Placeholder& x, const Placeholder& y) {
    return composer.binary(Binary::multiply, composer.as_type(x, dtype),
                           composer.as_type(y, dtype));
  };
  const Placeholder zero = composer.scalar(0, dtype);
  const Placeholder gradients = composer.as_type(dy, dtype);
  const Placeholder h = composer.map(
      normalizing_function(dtype), {forward.x, forward.mean.value_or(zero), forward.factor, zero});
  const Placeholder products = times(gradients, h);

  NormalizationGradients results;
  const AxisSet shared = AxisSet::of_size_one(forward.scale.shape);
  if (wanted.dw) {
    results.dw = composer.reduce(Reduction::sum, products, shared);
  }
  if (wanted.db) {
    results.db = composer.reduce(Reduction::sum, gradients, shared);
  }
  if (wanted.dx && !forward.axes) {
    results.dx = times(gradients, times(forward.scale, forward.factor));
  } else if (wanted.dx) {
    const auto mean_of = [&](const Placeholder& terms) {
      return composer.reduce(Reduction::mean, terms, *forward.axes);
    };
    const Placeholder g = times(gradients, forward.scale);
    results.dx = composer.map(recentring_function(dtype),
                              {g, forward.mean ? mean_of(g) : zero, h,
                               mean_of(times(products, forward.scale)), forward.factor});
  }
  return results;
}

}  // namespace stridewise
