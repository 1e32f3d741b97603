#include "ops/normalize/batch.h"

#include <cmath>

#include "ops/compose/loops.h"
#include "ops/elementwise/plain.h"
#include "ops/normalize/channels.h"

namespace stridewise {

NormalizedBatch normalize_batch(Composer& composer, const Placeholder& x, const Placeholder& scale,
                                const Placeholder& bias, double epsilon) {
  const Placeholder mean = composer.temporary(DType::float64, x.shape[1]);
  const Placeholder variance = composer.temporary(DType::float64, x.shape[1]);
  const MomentsPlan moments(x, AxisSet::only(1, x.rank()).others());
  const auto measure = [=, channels = x.shape[1]](const Operands& operands) {
    const auto [means, variances] = moments.run(operands.inputs[0], operands.scratch);
    std::copy_n(means, channels, output_as<double>(operands, 0));
    std::copy_n(variances, channels, output_as<double>(operands, 1));
  };
  composer.add_step({measure, moments.scratch_bytes()}, {x}, {mean, variance});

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
