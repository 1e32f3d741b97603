#include "ops/normalize/channels.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "ops/elementwise/plain.h"
#include "ops/normalize/rows.h"
#include "ops/pad/geometry.h"
#include "ops/pad/pad.h"

namespace stridewise {
namespace {

int64_t channels_of(const TensorSpec& x) {
  if (checked_real(x, "x").rank() < 2) {
    fail("x must have shape [N, C, ...], got ", x.shape);
  }
  return x.shape[1];
}

TensorSpec per_channel(const TensorSpec& list, std::string_view name, const TensorSpec& x) {
  const int64_t channels = x.rank() == 1 ? 1 : channels_of(x);
  if (checked_real(list, name).shape != Dims(channels)) {
    fail(name, " must have shape [", channels, "], one entry per channel; got ", list.shape);
  }
  return along_axis(list, std::min(1, x.rank() - 1), x.rank());
}

MapFunction factor_function(double epsilon) {
  const auto factor = [](double scale, double variance, const MapConstants& given) {
    return scale / std::sqrt(variance + given.alpha);
  };
  return {DType::float64, plain::kernel<double, 2>(factor), {epsilon}};
}

// Zeros further out than the channels reach would add nothing.
Pads window_pads(const TensorSpec& x, int64_t size) {
  const int64_t channels = channels_of(x);
  if (size < 1) {
    fail("size must be positive, got ", size);
  }
  Pads pads = Pads::repeated(x.rank(), 0);
  pads[1] = {std::min((size - 1) / 2, channels), std::min(size / 2, channels)};
  return pads;
}

// The padded tensor with one more axis, which runs over each element's neighbours.
TensorSpec windows_of(TensorSpec padded, int64_t channels) {
  padded.shape.push_back(padded.shape[1] - channels + 1);
  padded.strides.push_back(padded.strides[1]);
  padded.shape[1] = channels;
  return padded;
}

MapFunction damping_function(DType dtype, const LocalResponseOptions& options) {
  const auto damp = [](double x, double squares, const MapConstants& given) {
    return x / std::pow(given.gamma + given.alpha * squares, given.beta);
  };
  const MapKernel vectorised =
      options.beta == 0.75f ? kernels::table<kernels::MapKernels>().damp : nullptr;
  return MapFunction::choose(
      {vectorised, plain::kernel<double, 2>(damp)}, dtype,
      {options.alpha / static_cast<double>(options.size), options.beta, options.bias});
}

}  // namespace

// Folding the mean into the bias would save little, and would cancel badly where it is large.
MapFunction normalizing_function(DType dtype, const Activation& activation) {
  if (activation != Activation() && dtype != DType::float32) {
    fail("an activation needs float32, got ", dtype);
  }

  const auto normalize = [](double x, double mean, double factor, double bias) {
    return (x - mean) * factor + bias;
  };
  MapFunction function = MapFunction::choose(
      {kernels::table<kernels::MapKernels>().normalize, plain::kernel<double, 4>(normalize)},
      dtype);
  function.activation = activation;
  return function;
}

BatchNormalizationPlan BatchNormalizationPlan::of_lists(const TensorSpec& x,
                                                        const NormalizationTerms<TensorSpec>& lists,
                                                        double epsilon, const TensorSpec& out,
                                                        const Activation& activation) {
  return {checked_real(x, "x"),
          {per_channel(lists.scale, "the scale", x), per_channel(lists.bias, "the bias", x),
           per_channel(lists.mean, "the mean", x), per_channel(lists.variance, "the variance", x)},
          epsilon,
          out,
          activation};
}

BatchNormalizationPlan::BatchNormalizationPlan(const TensorSpec& x,
                                               const NormalizationTerms<TensorSpec>& terms,
                                               double epsilon, const TensorSpec& out,
                                               const Activation& activation)
    : factors_(TensorSpec::dense(compute_type(x.dtype), terms.variance.shape)),
      find_factors_(factor_function(epsilon), {terms.scale, terms.variance}, factors_),
      apply_(normalizing_function(x.dtype, activation), {x, terms.mean, factors_, terms.bias},
             out) {}

void BatchNormalizationPlan::run(Place x, const NormalizationTerms<Place>& terms, Place out,
                                 std::byte* scratch) const {
  find_factors_.run({terms.scale, terms.variance}, scratch);
  apply_.run({x, terms.mean, scratch, terms.bias}, out);
}

int64_t group_size(int64_t channels, std::optional<int64_t> groups) {
  if (groups && (*groups < 1 || channels % *groups != 0)) {
    fail("num_groups must be positive and divide the ", channels, " channels, got ", *groups);
  }
  return groups ? channels / *groups : 1;
}

GroupNormalizationPlan::GroupNormalizationPlan(const TensorSpec& x, const TensorSpec& scale,
                                               const TensorSpec& bias,
                                               const GroupNormalizationOptions& options,
                                               const TensorSpec& out, const Activation& activation)
    : group_size_(group_size(channels_of(x), options.groups)),
      moments_(x, AxisSet::from(2)),
      normalize_(x,
                 {per_channel(scale, "the scale", x), per_channel(bias, "the bias", x),
                  moments_.spec(), moments_.spec()},
                 options.epsilon, out, activation) {}

void GroupNormalizationPlan::run(const Operands& operands) const {
  const auto& [inputs, outputs, scratch, neighbours] = operands;
  const Place x = inputs[0];
  const MomentsPlan::Results moments = moments_.run(x, scratch);
  if (group_size_ > 1 || outputs.size() > 1) {
    pool_groups(moments, outputs.subspan(1));
  }
  normalize_.run(x, {inputs[1], inputs[2], moments.means, moments.variances}, outputs[0],
                 scratch + moments_.scratch_bytes());
}

// Gives each channel its group's moments. Finding them by channel first keeps rows long in either
// layout.
void GroupNormalizationPlan::pool_groups(const MomentsPlan::Results& moments,
                                         std::span<const MutableView> kept) const {
  const TensorSpec& spec = moments_.spec();
  const auto size = static_cast<double>(group_size_);
  for (int64_t image = 0; image < spec.shape[0]; ++image) {
    for (int64_t first = 0; first < spec.shape[1]; first += group_size_) {
      const auto for_each_channel = [&](const auto& visit) {
        for (int64_t channel = first; channel < first + group_size_; ++channel) {
          const int64_t offset = image * spec.strides[0] + channel * spec.strides[1];
          visit(moments.means[offset], moments.variances[offset]);
        }
      };

      double group_mean = 0;
      double group_variance = 0;
      for_each_channel([&](double mean, double /*variance*/) { group_mean += mean / size; });
      for_each_channel([&](double mean, double variance) {
        group_variance += (variance + (mean - group_mean) * (mean - group_mean)) / size;
      });
      for_each_channel([&](double& mean, double& variance) {
        mean = group_mean;
        variance = group_variance;
      });
      if (!kept.empty()) {
        const int64_t group = (image * spec.shape[1] + first) / group_size_;
        static_cast<double*>(kept[0].data())[group] = group_mean;
        static_cast<double*>(kept[1].data())[group] = group_variance;
      }
    }
  }
}

LocalResponsePlan::LocalResponsePlan(const TensorSpec& x, const LocalResponseOptions& options,
                                     const TensorSpec& out)
    : pads_(window_pads(x, options.size)),
      padded_(TensorSpec::dense(x.dtype, padded_shape(x.shape, pads_, PadMode::constant),
                                layout_like(x.shape, x.strides))),
      squares_(Reducer::sum_of_squares, windows_of(padded_, x.shape[1]), AxisSet::from(x.rank()),
               DType::float64),
      damp_(
          damping_function(x.dtype, options),
          {x, {DType::float64, x.shape, AxisSet::from(x.rank()).remove(squares_.totals().strides)}},
          out) {}

int64_t LocalResponsePlan::scratch_bytes() const {
  return add_scratch(squares_.scratch_bytes(), byte_count(padded_.shape, padded_.dtype));
}

void LocalResponsePlan::run(const Operands& operands) const {
  const auto& [inputs, outputs, scratch, neighbours] = operands;
  const View& x = inputs[0];
  const std::span room(scratch + squares_.scratch_bytes(),
                       byte_count(padded_.shape, padded_.dtype));
  const MutableView padded(room, padded_.dtype, padded_.shape, padded_.strides);
  pad_unchecked(padded, x, pads_, {});
  squares_.run(padded, scratch);
  damp_.run({x, scratch}, outputs[0]);
}

}  // namespace stridewise
