#include "ops/normalize/batch.h"

#include <cmath>

#include "ops/compose/loops.h"
#include "ops/elementwise/plain.h"
#include "ops/normalize/channel_sums.h"
#include "ops/normalize/channels.h"

namespace stridewise {

namespace {

using MeanAndVariance = std::pair<Placeholder, Placeholder>;

// Distances from a channel's first element are of the order of its deviation, however large the
// mean. With float64's spare bits, one pass over them is then as good as two.
MeanAndVariance moments_in_one_pass(Composer& composer, const Placeholder& x) {
  const int64_t channels = x.shape[1];
  const Placeholder firsts = x.as_strided(channels, x.used_stride(1));
  const auto [sums, squares] = sum_channels(composer, x, firsts);

  const auto mean = [](double first, double sum, const MapConstants& count) {
    return first + sum / count.alpha;
  };
  const auto variance = [](double sum, double square, const MapConstants& count) {
    return std::max((square - sum * sum / count.alpha) / count.alpha, 0.0);
  };
  const MapConstants count = {static_cast<double>(x.size()) / static_cast<double>(channels)};
  return {
      composer.map({DType::float64, plain::kernel<double, 2>(mean), count}, {firsts, sums}),
      composer.map({DType::float64, plain::kernel<double, 2>(variance), count}, {sums, squares})};
}

MeanAndVariance moments_in_two_passes(Composer& composer, const Placeholder& x) {
  const Placeholder mean = composer.temporary(DType::float64, x.shape[1]);
  const Placeholder variance = composer.temporary(DType::float64, x.shape[1]);
  const MomentsPlan moments(x, AxisSet::only(1, x.rank()).others());
  const auto measure = [=, channels = x.shape[1]](const Operands& operands) {
    const auto [means, variances] = moments.run(operands.inputs[0], operands.scratch);
    std::copy_n(means, channels, output_as<double>(operands, 0));
    std::copy_n(variances, channels, output_as<double>(operands, 1));
  };
  composer.add_step({measure, moments.scratch_bytes()}, {x}, {mean, variance});
  return {mean, variance};
}

}  // namespace

double checked_epsilon(double epsilon) {
  if (!(epsilon >= 0)) {
    fail("eps must not be negative, got ", Scalar(epsilon));
  }
  return epsilon;
}

int64_t elements_per_channel(const Dims& shape) {
  if (shape.size() < 2) {
    fail("x must have shape [N, C, ...], got ", shape);
  }
  const int64_t count = shape[1] > 0 ? element_count(shape) / shape[1] : 2;
  if (count < 2) {
    fail("training needs more than one element in each channel, got shape ", shape);
  }
  return count;
}

NormalizedBatch normalize_batch(Composer& composer, const Placeholder& x, const Placeholder& scale,
                                const Placeholder& bias, double epsilon) {
  const auto [mean, variance] =
      suits_channel_sums(x) ? moments_in_one_pass(composer, x) : moments_in_two_passes(composer, x);
  const Placeholder y = composer.temporary_for(x.dtype, {x});
  composer.add_step(BatchNormalizationPlan::of_lists(x, {scale, bias, mean, variance}, epsilon, y),
                    {x, scale, bias, mean, variance}, {y});
  return {y, mean, variance};
}

Placeholder unbiased(Composer& composer, const Placeholder& variance, int64_t count) {
  const auto size = static_cast<double>(count);
  return composer.unary({Unary::Kind::affine, size / (size - 1)}, variance);
}

Placeholder inverse_deviations(Composer& composer, const Placeholder& variance, double epsilon) {
  const auto invert = [](double square, const MapConstants& given) {
    return 1 / std::sqrt(square + given.alpha);
  };
  return composer.map({DType::float64, plain::kernel<double, 1>(invert), {epsilon}}, {variance});
}

Placeholder moving_average(Composer& composer, const Placeholder& running,
                           const Placeholder& latest, double momentum) {
  const auto blend = [](double old, double fresh, const MapConstants& given) {
    return (1 - given.alpha) * old + given.alpha * fresh;
  };
  return composer.map({DType::float64, plain::kernel<double, 2>(blend), {momentum}},
                      {running, latest});
}

}  // namespace stridewise
