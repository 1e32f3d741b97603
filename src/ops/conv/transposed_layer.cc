#include "ops/conv/transposed_layer.h"

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/conv/algorithm.h"
#include "ops/conv/arguments.h"
#include "ops/conv/composite.h"
#include "ops/conv/transposed_geometry.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

// Checks the weights, and swaps the two channel axes within each group.
Tensor forward_weights(const View& w, const std::optional<View>& bias,
                       const ConvTransposeOptions& options) {
  check_conv_weights(w, bias, options);

  Dims grouped = {options.groups, w.shape()[0] / options.groups, w.shape()[1]};
  Dims forward = {options.groups * grouped[2], grouped[1]};
  Dims order = {0, 2, 1};
  for (int axis = 2; axis < w.rank(); ++axis) {
    order.push_back(grouped.size());
    grouped.push_back(w.shape()[axis]);
    forward.push_back(w.shape()[axis]);
  }
  return copy(w.reshape(grouped).permute(order)).reshape(forward);
}

// Keeps every `step`th element of an axis from `first` on, and returns that one's offset in bytes.
int64_t take_phase(TensorSpec& tensor, int axis, int64_t first, int64_t step) {
  const int64_t stride = tensor.used_stride(axis);
  tensor.shape[axis] = divide_up(tensor.shape[axis] - first, step);
  tensor.strides[axis] = tensor.shape[axis] > 1 ? stride * step : 0;
  return first * stride * element_bytes(tensor.dtype);
}

}  // namespace

TransposedConvLayer::TransposedConvLayer(const View& w, const std::optional<View>& bias,
                                         const ConvTransposeOptions& options)
    : options_(options),
      weight_shape_(w.shape()),
      w_(forward_weights(w, bias, options)),
      bias_(bias ? std::optional(copy(*bias)) : std::nullopt),
      no_taps_(w_.slice(1, {.stop = 0}), bias_) {
  for (int axis = 0; axis < w.rank() - 2; ++axis) {
    phase_counts_.push_back(transposed_window(weight_shape_, options, axis).phases());
  }
  if (w_.size() == 0) {
    phase_counts_[0] = 0;
  }

  for_each_index(phase_counts_, [&](const Dims& phase) {
    View taps = w_;
    for (int axis = 0; axis < phase.size(); ++axis) {
      taps = taps.slice(2 + axis, {.start = phase[axis], .step = phase_counts_[axis]})
                 .slice(2 + axis, {.step = -1});
    }
    phases_.emplace_back(taps, bias_);
  });
}

Dims TransposedConvLayer::output_shape(const Dims& input_shape) const {
  return TransposedGeometry(input_shape, weight_shape_, options_).output_shape;
}

DType TransposedConvLayer::output_dtype(DType input) const {
  return conv_output_dtype(input, w_.dtype(), {});
}

double TransposedConvLayer::operations(const Dims& input_shape) const {
  const int64_t fan_out = element_count({weight_shape_.begin() + 1, weight_shape_.end()});
  return 2 * static_cast<double>(element_count(input_shape)) * static_cast<double>(fan_out);
}

std::unique_ptr<ConvPlan> TransposedConvLayer::make_plan(const ConvSpecs& specs) const {
  const TransposedGeometry transposed(specs.x.shape, weight_shape_, options_);
  const ConvOptions epilogue = {.activation = options_.activation, .strict = options_.strict};
  auto plan = std::make_unique<CompositePlan>("phases");

  ConvGeometry geometry;
  geometry.batch = specs.x.shape[0];
  geometry.groups = options_.groups;
  geometry.filters = weight_shape_[1];

  // If some outputs have no taps, all start as the bias and the phases overwrite their own.
  if (!std::equal(
          phase_counts_.begin(), phase_counts_.end(), transposed.axes.begin(),
          [](int64_t phases, const TransposedAxis& axis) { return phases == axis.stride; })) {
    plan->add(plan_conv({geometry, specs, epilogue}, no_taps_), 0, 0);
  }

  geometry.channels = w_.shape()[1];
  auto weights = phases_.begin();
  for_each_index(phase_counts_, [&](const Dims& phase) {
    const ConvWeights& taps = *weights++;
    ConvSpecs part = specs;
    int64_t output_bytes = 0;
    int64_t residual_bytes = 0;

    geometry.axes = {};
    for (int number = 0; number < phase.size(); ++number) {
      const TransposedAxis& axis = transposed.axes[number];
      const int64_t first = axis.first_output(phase[number]);
      if (first >= axis.outputs) {
        return;
      }
      geometry.axes.push_back(axis.phase_axis(phase[number]));
      output_bytes += take_phase(part.out, 2 + number, first, axis.stride);
      residual_bytes +=
          part.residual ? take_phase(*part.residual, 2 + number, first, axis.stride) : 0;
    }
    plan->add(plan_conv({geometry, part, epilogue}, taps), output_bytes, residual_bytes);
  });
  return plan;
}

}  // namespace stridewise
