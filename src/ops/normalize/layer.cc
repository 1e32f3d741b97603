#include "ops/normalize/layer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/elementwise/plain.h"
#include "ops/elementwise/unary.h"

namespace stridewise {
namespace {

constexpr float no_bias = 0;

MapPlan plan_apply(const LayerTensors<TensorSpec>& specs, const TensorSpec& moments) {
  const auto normalize = [](auto x, auto mean, auto factor, auto scale, auto bias) {
    return (x - mean) * factor * scale + bias;
  };
  const MapForms forms = {plain::kernel<float, 5>(normalize), plain::kernel<double, 5>(normalize)};
  const TensorSpec bias = specs.bias.value_or(TensorSpec::dense(DType::float32, {}));
  return {MapFunction::choose(forms, checked_real(specs.x, "x").dtype),
          {specs.x, moments, moments, checked_real(specs.scale, "the scale"),
           checked_real(bias, "the bias")},
          specs.out};
}

}  // namespace

LayerNormalizationPlan::LayerNormalizationPlan(const LayerTensors<TensorSpec>& specs, AxisSet axes,
                                               double epsilon, bool centres)
    : epsilon_(epsilon),
      centres_(centres),
      moments_(specs.x, axes),
      apply_(plan_apply(specs, moments_.spec())) {
  if (specs.mean) {
    store_mean_ = plan_cast(moments_.spec(), checked_real(*specs.mean, "the mean"), {});
  }
  if (specs.inverse_deviation) {
    store_inverse_deviation_ =
        plan_cast(moments_.spec(), checked_real(*specs.inverse_deviation, "the deviation"), {});
  }

  const TensorSpec absent = {DType::float32, specs.x.shape, Dims::repeated(specs.x.rank(), 0)};
  const TensorSpec mean = specs.mean.value_or(absent);
  const TensorSpec inverse_deviation = specs.inverse_deviation.value_or(absent);
  rows_ = ContiguousRows::find({specs.x, specs.out, specs.scale, specs.bias.value_or(specs.scale)},
                               axes, {mean, inverse_deviation});
  mean_writer_ = {mean.dtype, DType::float32};
  inverse_deviation_writer_ = {inverse_deviation.dtype, DType::float32};
  if (rows_) {
    rows_->set_batch(kernels::max_standardized_rows);
  }
}

LayerTensors<Place> LayerNormalizationPlan::places_of(const Operands& operands) const {
  const auto& [inputs, outputs, scratch, neighbours] = operands;
  return {inputs[0],
          inputs[1],
          inputs.size() > 2 ? std::optional<Place>(inputs[2]) : std::nullopt,
          outputs[0],
          store_mean_ ? std::optional<Place>(outputs[1]) : std::nullopt,
          store_inverse_deviation_ ? std::optional<Place>(outputs.back()) : std::nullopt};
}

void LayerNormalizationPlan::run(const Operands& operands) const {
  const LayerTensors<Place> tensors = places_of(operands);
  if (rows_) {
    const auto standardize = kernels::table<kernels::ReduceKernels>().standardize;
    rows_->for_each([&](const TileWalk::Tile& batch) {
      const auto rows_of = [&](Place tensor, int index) {
        return kernels::SpacedRows<const float>{(tensor + batch.offsets[index]).floats(),
                                                rows_->spacing(index)};
      };
      float means[kernels::max_standardized_rows];
      float factors[kernels::max_standardized_rows];
      standardize(
          {.x = rows_of(tensors.x, 0),
           .scale = rows_of(tensors.scale, 2),
           .bias = tensors.bias ? rows_of(*tensors.bias, 3) : kernels::SpacedRows<const float>{},
           .out = {(tensors.out + batch.offsets[1]).floats(), rows_->spacing(1)},
           .rows = batch.columns,
           .length = rows_->length(),
           .epsilon = epsilon_,
           .centres = centres_,
           .means = means,
           .factors = factors});
      if (tensors.mean) {
        mean_writer_.store(means, *tensors.mean + batch.offsets[4], rows_->spacing(4),
                           batch.columns);
      }
      if (tensors.inverse_deviation) {
        inverse_deviation_writer_.store(factors, *tensors.inverse_deviation + batch.offsets[5],
                                        rows_->spacing(5), batch.columns);
      }
    });
    return;
  }

  const auto [means, factors] = moments_.run(tensors.x, operands.scratch);
  for (int64_t row = 0, rows = element_count(moments_.spec().shape); row < rows; ++row) {
    const double offset = centres_ ? 0 : std::exchange(means[row], 0);
    factors[row] = 1 / std::sqrt(factors[row] + offset * offset + epsilon_);
  }
  apply_.run({tensors.x, means, factors, tensors.scale, tensors.bias.value_or(&no_bias)},
             tensors.out);
  if (store_mean_) {
    store_mean_->run({means}, *tensors.mean);
  }
  if (store_inverse_deviation_) {
    store_inverse_deviation_->run({factors}, *tensors.inverse_deviation);
  }
}

}  // namespace stridewise
