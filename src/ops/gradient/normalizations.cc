#include "ops/gradient/normalizations.h"

#include "ops/elementwise/plain.h"
#include "ops/normalize/channel_sums.h"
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

bool normalizes_batch(const Normalization& forward) {
  const Dims& shape = forward.x.shape;
  if (!forward.axes || !forward.mean || !suits_channel_sums(forward.x)) {
    return false;
  }
  const Dims list = AxisSet::only(1, shape.size()).others().collapse(shape);
  return forward.axes->collapse(shape) == list && forward.scale.shape == list &&
         forward.mean->shape == list && forward.factor.shape == list;
}

// Here the scale is the same throughout each mean, so the sums that give its gradient and the
// bias's give those means too. That leaves two passes, and no temporary as large as `x`.
NormalizationGradients batch_gradients(Composer& composer, const Normalization& forward,
                                       const Placeholder& dy, WantedGradients wanted) {
  const auto times = [&](const Placeholder& x, const Placeholder& y) {
    return composer.binary(Binary::multiply, composer.as_type(x, DType::float64),
                           composer.as_type(y, DType::float64));
  };
  const auto [sums, products] = sum_channels(composer, forward.x, *forward.mean, dy);
  const Placeholder db = sums.reshape(forward.scale.shape);
  const Placeholder dw = times(products.reshape(forward.scale.shape), forward.factor);
  if (!wanted.dx) {
    return {std::nullopt, dw, db};
  }

  const double share = static_cast<double>(db.size()) / static_cast<double>(dy.size());
  const Unary mean_of = {Unary::Kind::affine, share};
  const auto single = [&](const Placeholder& list) {
    return composer.as_type(list, DType::float32);
  };
  const Placeholder slope = single(composer.unary(mean_of, times(dw, forward.factor)));
  const Placeholder offset =
      composer.binary(Binary::subtract, composer.unary(mean_of, db), times(*forward.mean, slope));
  const std::initializer_list<Placeholder> terms = {dy, single(offset), forward.x, slope,
                                                    single(times(forward.scale, forward.factor))};

  // It lies like `x`, wherever `dy` came from.
  const Placeholder dx = composer.temporary_for(DType::float32, {forward.x});
  const std::vector<TensorSpec> specs(terms.begin(), terms.end());
  composer.add_step(MapPlan(recentring_function(DType::float32), specs, dx),
                    {terms.begin(), terms.end()}, {dx});
  return {dx, dw, db};
}

}  // namespace

NormalizationGradients normalization_gradients(Composer& composer, const Normalization& forward,
                                               const Placeholder& dy, WantedGradients wanted) {
  expect_shape(dy, forward.x.shape, "dy");
  const DType dtype = promoted_type(real_type(forward.x, "the input"), real_type(dy, "dy"));
  if (dtype == DType::float32 && normalizes_batch(forward)) {
    return batch_gradients(composer, forward, dy, wanted);
  }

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
