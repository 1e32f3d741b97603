// The normalisations, and their gradients.

#include "ascend/operators/define.h"
#include "ops/gradient/normalizations.h"
#include "ops/normalize/batch.h"
#include "ops/normalize/channels.h"
#include "ops/normalize/layer.h"

namespace stridewise::ascend::operators {
namespace {

// Without gaps, which the fastest kernels need.
Placeholder given_or(Call& call, const OptionalOperand& given, float value, const Dims& shape) {
  if (given) {
    return given->expect_floats().expect_shape(shape);
  }
  return call.copy_as(call.constant(value).broadcast_to(shape), DType::float32);
}

// Clients keep the normalised axes of a statistic, or drop them.
const Operand& expect_count(const Operand& statistic, int64_t count) {
  if (statistic.expect_floats().size() != count) {
    fail(statistic.name, " must have ", count, " elements, got shape ", statistic.shape);
  }
  return statistic;
}

Placeholder read_statistic(Call& call, const Operand& given, const Dims& shape) {
  return call.reshape(expect_count(given, element_count(shape)), shape);
}

// Always a copy, since some clients let their statistics overlap each other.
void write_statistic(Call& call, const OptionalOperand& out, const Placeholder& values) {
  if (out) {
    call.copy(expect_count(*out, values.size()), call.reshape(values, out->shape));
  }
}

AxisSet trailing_axes(const Operand& x, const Dims& sizes, std::string_view name) {
  const int first = x.rank() - sizes.size();
  if (sizes.empty() || first < 0 || Dims(x.shape.begin() + first, x.shape.end()) != sizes) {
    fail(name, " must be one or more of the last sizes of ", x.shape, ", got ", sizes);
  }
  return AxisSet::from(first);
}

Placeholder with_rank_of(const Placeholder& x, const Placeholder& trailing) {
  return trailing.broadcast_to(broadcast_shape(trailing.shape, Dims::repeated(x.rank(), 1)));
}

void add_rms_norm(Call& call, const Operand& x, const Operand& gamma, double eps, const Operand& y,
                  const Operand& rstd) {
  const AxisSet axes = trailing_axes(x, gamma.shape, "the shape of gamma");
  const DType real = compute_type(x.expect_floats().dtype);
  const Operand rows = call.input_as(real, x);
  const Operand scale = call.input_as(real, gamma.expect_floats());
  const Operand out = call.output_as(real, y.expect_floats().expect_shape(x.shape));
  const Placeholder factors = call.temporary(real, axes.collapse(x.shape));
  call.allow_in_place();
  call.add_step(LayerNormalizationPlan({rows, scale, std::nullopt, out, std::nullopt, factors},
                                       axes, checked_epsilon(eps), /*centres=*/false),
                {rows, scale}, {out, factors});
  write_statistic(call, rstd, factors);
}

// As `[N, C, HxW]`.
Placeholder as_channels(Call& call, const Operand& given, const Dims& shape) {
  const Operand x = given.expect_floats().channels_first();
  if (x.size() != element_count(shape)) {
    fail(x.name, " of shape ", given.shape, " does not have N x C x HxW = ", shape, " elements");
  }
  return call.reshape(x, shape);
}

struct GradientOutputs {
  GradientOutputs(Call& call, WantedGradients mask, const parameter::Maskable& of_x,
                  const parameter::Maskable& of_scale, const parameter::Maskable& of_bias)
      : dx(of_x.bind_if(call, mask.dx)),
        dw(of_scale.bind_if(call, mask.dw)),
        db(of_bias.bind_if(call, mask.db)) {}

  GradientOutputs(const Operand& of_x, const Operand& of_scale) : dx(of_x), dw(of_scale) {}

  // `forward` may have split the axes of `x_shape` and of `scale_shape`, or merged them.
  void add(Call& call, const Normalization& forward, const Placeholder& dy, const Dims& x_shape,
           const Dims& scale_shape) const {
    const NormalizationGradients results = normalization_gradients(
        call, forward, dy, {dx.has_value(), dw.has_value(), db.has_value()});
    const auto set = [&](const OptionalOperand& out, const OptionalPlaceholder& result,
                         const Dims& shape) {
      if (out) {
        call.set(out->expect_floats(), call.reshape(*result, shape));
      }
    };
    set(dx, results.dx, x_shape);
    set(dw, results.dw, scale_shape);
    set(db, results.db, scale_shape);
  }

  void move_channels_first() { dx = dx ? std::optional(dx->channels_first()) : std::nullopt; }

  OptionalOperand dx;
  OptionalOperand dw;
  OptionalOperand db;
};

}  // namespace

OPERATOR(BatchNorm, (input, input), (optional_input, weight), (optional_input, bias),
         (optional_state, running_mean), (optional_state, running_variance),
         (value<bool>, training), (value<double>, momentum), (value<double>, eps), (output, output),
         (optional_output, save_mean), (optional_output, save_variance)) {
  const Operand x = input.expect_floats().expect_rank(2, max_rank).channels_first();
  const Operand out = output.channels_first().expect_floats().expect_shape(x.shape);
  const int64_t channels = x.shape[1];
  const Placeholder scale = given_or(call, weight, 1, channels);
  const Placeholder shift = given_or(call, bias, 0, channels);

  if (!training) {
    // Clients point these at the weight and the bias.
    call.leave_alone(save_mean);
    call.leave_alone(save_variance);
    const Placeholder mean = given_or(call, running_mean, 0, channels);
    const Placeholder variance = given_or(call, running_variance, 1, channels);
    const auto plan = BatchNormalizationPlan::of_lists(x, {scale, shift, mean, variance},
                                                       checked_epsilon(eps), out);
    return call.add_step(plan, {x, scale, shift, mean, variance}, {out});
  }

  const int64_t count = elements_per_channel(x.shape);
  const NormalizedBatch batch = normalize_batch(call, x, scale, shift, checked_epsilon(eps));
  call.set(out, batch.y);
  write_statistic(call, save_mean, batch.mean);
  write_statistic(call, save_variance, batch.variance);

  const auto track = [&](const OptionalOperand& running, const Placeholder& latest) {
    if (running) {
      running->expect_floats().expect_shape(channels);
      call.update(*running, moving_average(call, *running, latest, momentum));
    }
  };
  track(running_mean, batch.mean);
  track(running_variance, unbiased(call, batch.variance, count));
}

OPERATOR(BatchNormBackward, (input, dy), (input, input), (optional_input, weight),
         (optional_input, running_mean), (optional_input, running_variance),
         (optional_input, save_mean), (optional_input, save_variance), (value<bool>, training),
         (value<double>, eps), (mask, output_mask), (maskable, dx), (maskable, dweight),
         (maskable, dbias)) {
  GradientOutputs outputs(call, output_mask, dx, dweight, dbias);
  outputs.move_channels_first();
  if (training && (!save_mean || !save_variance)) {
    fail_with(ACLNN_ERR_PARAM_NULLPTR, "save_mean and save_variance must not be null in training");
  }
  call.leave_alone(training ? running_mean : save_mean);
  call.leave_alone(training ? running_variance : save_variance);

  const Operand x = input.expect_floats().expect_rank(2, max_rank).channels_first();
  const AxisSet others = AxisSet::only(1, x.rank()).others();
  const auto list = [&](const OptionalOperand& given, float otherwise) {
    return given_or(call, given, otherwise, x.shape[1]).reshape(others.collapse(x.shape));
  };
  const Placeholder variance = list(training ? save_variance : running_variance, 1);
  outputs.add(call,
              {x, list(training ? save_mean : running_mean, 0),
               inverse_deviations(call, variance, checked_epsilon(eps)), list(weight, 1),
               training ? std::optional(others) : std::nullopt},
              dy.channels_first(), x.shape, x.shape[1]);
}

OPERATOR(LayerNorm, (input, input), (integers, normalized_shape), (optional_input, weight),
         (optional_input, bias), (value<double>, eps), (output, out), (optional_output, mean),
         (optional_output, inverse_deviation)) {
  const AxisSet axes = trailing_axes(input, normalized_shape, "normalized_shape");
  out.expect_floats().expect_shape(input.shape);

  // The engine would broadcast it, but this interface does not.
  if (bias) {
    bias->expect_shape(normalized_shape);
  }

  // The statistics may keep the normalised axes or drop them.
  std::vector<Placeholder> outputs = {out};
  const auto statistic = [&](const OptionalOperand& given) -> std::optional<TensorSpec> {
    if (!given) {
      return std::nullopt;
    }
    if (given->shape != axes.remove(input.shape)) {
      given->expect_shape(axes.collapse(input.shape));
    }
    return axes.restore(outputs.emplace_back(*given), input.rank());
  };
  const Placeholder scale = given_or(call, weight, 1, normalized_shape);
  const LayerNormalizationPlan plan(
      {input, scale, bias, out, statistic(mean), statistic(inverse_deviation)}, axes,
      checked_epsilon(eps));
  call.allow_in_place();
  call.add_step(plan, {input, scale, bias}, outputs);
}

OPERATOR(LayerNormBackward, (input, dy), (input, input), (integers, normalized_shape),
         (input, mean), (input, rstd), (optional_input, weight), (optional_input, bias),
         (mask, output_mask), (maskable, dx), (maskable, dweight), (maskable, dbias)) {
  const GradientOutputs outputs(call, output_mask, dx, dweight, dbias);
  call.leave_alone(bias);
  const AxisSet axes = trailing_axes(input, normalized_shape, "normalized_shape");
  const Dims rows = axes.collapse(input.shape);
  outputs.add(call,
              {input, read_statistic(call, mean, rows), read_statistic(call, rstd, rows),
               with_rank_of(input, given_or(call, weight, 1, normalized_shape)), axes},
              dy, input.shape, normalized_shape);
}

OPERATOR(RmsNorm, (input, x), (input, gamma), (value<double>, eps), (output, y), (output, rstd)) {
  add_rms_norm(call, x, gamma, eps, y, rstd);
}

OPERATOR(AddRmsNorm, (input, x1), (input, x2), (input, gamma), (value<double>, eps), (output, y),
         (output, rstd), (output, sum)) {
  x2.expect_type(x1.expect_floats().dtype).expect_shape(x1.shape);
  sum.expect_type(x1.dtype).expect_shape(x1.shape);

  // A temporary, since `y` may take the place of either.
  const Placeholder total = call.binary(Binary::add, x1, x2);
  add_rms_norm(call, x1.as(total), gamma, eps, y, rstd);
  call.copy(sum, total);
}

OPERATOR(RmsNormGrad, (input, dy), (input, x), (input, rstd), (input, gamma), (output, dx),
         (output, dgamma)) {
  const AxisSet axes = trailing_axes(x, gamma.expect_floats().shape, "the shape of gamma");
  GradientOutputs(dx, dgamma)
      .add(call,
           {x, std::nullopt, read_statistic(call, rstd, axes.collapse(x.shape)),
            with_rank_of(x, gamma), axes},
           dy, x.shape, gamma.shape);
}

OPERATOR(GroupNorm, (input, self), (optional_input, gamma), (optional_input, beta),
         (value<int64_t>, images), (value<int64_t>, channels), (value<int64_t>, pixels),
         (value<int64_t>, groups), (value<double>, eps), (output, out), (optional_output, mean),
         (optional_output, rstd)) {
  const Placeholder x = as_channels(call, self, {images, channels, pixels});
  const Placeholder scale = given_or(call, gamma, 1, channels);
  const Placeholder shift = given_or(call, beta, 0, channels);
  const Placeholder y = call.temporary_for(out.expect_floats().dtype, {x});
  const GroupNormalizationPlan plan(x, scale, shift, {groups, checked_epsilon(eps)}, y);

  const Placeholder means = call.zeros(DType::float64, {images, groups});
  const Placeholder variances = call.zeros(DType::float64, {images, groups});
  call.add_step(plan, {x, scale, shift}, {y, means, variances});
  call.set(out.channels_first(), call.reshape(y, self.channels_first().shape));
  write_statistic(call, mean, means);
  write_statistic(call, rstd, inverse_deviations(call, variances, eps));
}

OPERATOR(GroupNormBackward, (input, dy), (input, input), (input, mean), (input, rstd),
         (optional_input, gamma), (value<int64_t>, images), (value<int64_t>, channels),
         (value<int64_t>, pixels), (value<int64_t>, groups), (mask, output_mask), (maskable, dx),
         (maskable, dgamma), (maskable, dbeta)) {
  GradientOutputs outputs(call, output_mask, dx, dgamma, dbeta);
  outputs.move_channels_first();
  const int64_t size = group_size(channels, groups);
  const auto grouped = [&](const Operand& tensor) {
    return as_channels(call, tensor, {images, channels, pixels})
        .reshape({images, groups, size, pixels});
  };
  const Dims each_group = {images, groups, 1, 1};
  outputs.add(call,
              {grouped(input), read_statistic(call, mean, each_group),
               read_statistic(call, rstd, each_group),
               given_or(call, gamma, 1, channels).reshape({1, groups, size, 1}), AxisSet::from(2)},
              grouped(dy), input.channels_first().shape, channels);
}

}  // namespace stridewise::ascend::operators
