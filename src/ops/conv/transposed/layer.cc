#include "ops/conv/transposed/layer.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/conv/algorithm.h"
#include "ops/conv/arguments.h"
#include "ops/conv/composite.h"
#include "ops/conv/tiling/zero_padding.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/transposed/overlaps.h"
#include "ops/conv/transposed/patches.h"
#include "ops/conv/transposed/spread.h"
#include "ops/conv/trimmed.h"
#include "ops/conv/zero_points.h"
#include "ops/shape/rules.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

// Checks the weights, and swaps the two channel axes within each group. For a single call a view
// will do, if there is one.
WeightTensor forward_weights(const WeightTensor& w, const std::optional<View>& bias,
                             const ConvTransposeOptions& options, WeightUse use) {
  check_conv_weights(w.layout(), bias, options);
  if (use == WeightUse::single && options.groups == 1) {
    Dims swapped = all_axes(w.rank());
    std::swap(swapped[0], swapped[1]);
    return w.viewed_as(w.layout().permute(swapped));
  }

  Dims grouped = {options.groups, w.shape()[0] / options.groups, w.shape()[1]};
  Dims forward = {options.groups * grouped[2], grouped[1]};
  Dims order = {0, 2, 1};
  for (int axis = 2; axis < w.rank(); ++axis) {
    order.push_back(grouped.size());
    grouped.push_back(w.shape()[axis]);
    forward.push_back(w.shape()[axis]);
  }
  return w.reordered(grouped, order, forward);
}

// Row-major outputs would take the phases of their last axis one element at a time. Where those all
// have the same window, they become neighbouring filters of one convolution instead, whose sums are
// stored together. Returns how many phases that joins.
int64_t shuffle_factor(const TransposedAxis& last, const TensorSpec& out, int64_t filters) {
  constexpr int64_t fewest_filters = 16;
  const bool share_window = last.dilation == 1 && last.kernel % last.stride == 0 &&
                            last.before % last.stride == 0 && last.outputs % last.stride == 0;
  const bool joins = (last.stride == 2 || last.stride == 4) && share_window &&
                     out.strides.back() == 1 && out.dtype != DType::float64 &&
                     filters * last.stride >= fewest_filters;
  return joins ? last.stride : 1;
}

// For a list that has an entry for each filter, or one for all.
template <class Entry>
void repeat_entries(std::vector<Entry>& list, int64_t times) {
  if (list.size() > 1) {
    std::vector<Entry> repeated;
    for (const Entry entry : list) {
      repeated.insert(repeated.end(), times, entry);
    }
    list = std::move(repeated);
  }
}

template <class AnyView>
AnyView phase_taps(AnyView w, const Dims& phase, const Dims& counts) {
  for (int axis = 0; axis < phase.size(); ++axis) {
    w = w.slice(2 + axis, {.start = phase[axis], .step = counts[axis]})
            .slice(2 + axis, {.step = -1});
  }
  return w;
}

// A packed form can replace only the whole of a storage, so replaceable weights are first replaced
// by a copy for each phase.
std::vector<WeightTensor> split_into_phases(const WeightTensor& w, const Dims& counts) {
  const View elements = w.read();
  std::vector<WeightTensor> phases;
  for_each_index(counts, [&](const Dims& phase) {
    const View taps = phase_taps(elements, phase, counts);
    phases.push_back(w.is_replaceable() ? WeightTensor::replaceable(copy(taps)) : taps);
  });

  w.replace_by([phases, counts](const MutableView& weights) {
    auto taps = phases.begin();
    for_each_index(counts, [&](const Dims& phase) {
      copy_into(phase_taps(weights, phase, counts), (taps++)->read());
    });
  });
  return phases;
}

// The taps of each phase, reversed, with the phases in row-major order.
struct PhaseWeights {
  struct Format {
    Dims counts;
    int64_t joined;

    bool operator==(const Format&) const = default;
  };

  PhaseWeights(const ConvWeights& whole, const Format& format) {
    WeightTensor w = whole.w();
    std::optional<View> bias = whole.bias();
    Quantization quantization = whole.quantization();
    if (format.joined > 1) {
      Dims shape = w.shape();
      shape.back() /= format.joined;
      Dims split = shape;
      split.push_back(format.joined);
      Dims order = {0, w.rank()};
      for (int axis = 1; axis < w.rank(); ++axis) {
        order.push_back(axis);
      }

      shape[0] *= format.joined;
      w = w.reordered(split, order, shape);
      if (bias) {
        const View repeated = bias->reshape({-1, 1}).broadcast_to({split[0], format.joined});
        bias = copy(repeated).reshape(-1);
      }
      repeat_entries(quantization.w_zero_points, format.joined);
      repeat_entries(quantization.w_scales, format.joined);
    }

    for (const WeightTensor& taps : split_into_phases(w, format.counts)) {
      list.emplace_back(taps, bias, quantization, whole.use());
    }
  }

  std::deque<ConvWeights> list;
};

// Keeps every `step`th element of an axis from `first` on, and returns that one's offset in bytes.
int64_t take_phase(TensorSpec& tensor, int axis, int64_t first, int64_t step) {
  const int64_t stride = tensor.used_stride(axis);
  tensor.shape[axis] = divide_up(tensor.shape[axis] - first, step);
  tensor.strides[axis] = tensor.shape[axis] > 1 ? stride * step : 0;
  return first * stride * element_bytes(tensor.dtype);
}

// A way to do without phases.
struct Shortcut {
  decltype(&suits_spreading) suits;
  decltype(&plan_spreading) plan;
  const char* reason;
};

constexpr Shortcut shortcuts[] = {
    {suits_spreading, plan_spreading,
     "a depthwise layer has few products, so one pass writes every phase"},
    {suits_patches, plan_patches, "the windows do not overlap, so one product gives every tap"},
    {suits_overlaps, plan_overlaps,
     "there are few filters, so one product gives every tap, and the windows are added up"},
};

const Shortcut* find_shortcut(const TransposedGeometry& geometry, const ConvSpecs& specs,
                              const ConvWeights& weights, const ConvTransposeOptions& options) {
  const Shortcut* const found = std::ranges::find_if(shortcuts, [&](const Shortcut& shortcut) {
    return shortcut.suits(geometry, specs, weights, options);
  });
  return found != std::end(shortcuts) ? found : nullptr;
}

}  // namespace

TransposedConvLayer::TransposedConvLayer(const WeightTensor& w, const std::optional<View>& bias,
                                         const ConvTransposeOptions& options, WeightUse use)
    : options_(options),
      weight_shape_(w.shape()),
      w_(forward_weights(w, bias, options, use)),
      bias_(effective_bias(w_, bias ? std::optional<View>(copy(*bias)) : std::nullopt,
                           options.quantization)),
      weights_(w_, bias_, options.quantization, use),
      no_taps_(w_.viewed_as(w_.layout().slice(1, {.stop = 0})), bias_, options.quantization) {
  for (int axis = 0; axis < w.rank() - 2; ++axis) {
    phase_counts_.push_back(transposed_window(weight_shape_, options, axis).phases());
  }
  if (w_.size() == 0) {
    phase_counts_[0] = 0;
  }
}

Dims TransposedConvLayer::output_shape(const Dims& input_shape) const {
  return TransposedGeometry(input_shape, weight_shape_, options_).output_shape;
}

DType TransposedConvLayer::output_dtype(DType input) const {
  return conv_output_dtype(input, w_.dtype(), options_.quantization);
}

double TransposedConvLayer::operations(const Dims& input_shape,
                                       const Dims& /*output_shape*/) const {
  const int64_t fan_out = element_count({weight_shape_.begin() + 1, weight_shape_.end()});
  return 2 * static_cast<double>(element_count(input_shape)) * static_cast<double>(fan_out);
}

std::unique_ptr<ConvPlan> TransposedConvLayer::make_plan(const ConvSpecs& specs,
                                                         PartPlanner plan_part) const {
  const TransposedGeometry transposed(specs.x.shape, weight_shape_, options_);
  if (const Shortcut* shortcut = find_shortcut(transposed, specs, weights_, options_)) {
    return shortcut->plan(transposed, specs, weights_, options_);
  }

  const ConvOptions epilogue = {.activation = options_.activation,
                                .quantization = options_.quantization,
                                .strict = options_.strict,
                                .precision = options_.precision};
  auto plan = std::make_unique<CompositePlan>("phases");

  ConvGeometry geometry;
  geometry.batch = specs.x.shape[0];
  geometry.groups = options_.groups;
  geometry.filters = weight_shape_[1];

  // If some outputs have no taps, all start as the bias and the phases overwrite their own.
  if (!std::equal(
          phase_counts_.begin(), phase_counts_.end(), transposed.axes.begin(),
          [](int64_t phases, const TransposedAxis& axis) { return phases == axis.stride; })) {
    plan->add(plan_conv({geometry, specs, w_.dtype(), epilogue}, no_taps_), 0, 0);
  }

  geometry.channels = w_.shape()[1];
  const int64_t joined =
      w_.size() > 0 ? shuffle_factor(transposed.axes.back(), specs.out, geometry.filters) : 1;
  Dims counts = phase_counts_;
  counts.back() /= joined;
  const auto phases = weights_.packed<PhaseWeights>({counts, joined});
  plan->keep(phases);

  size_t next_phase = 0;
  for_each_index(counts, [&](const Dims& phase) {
    const size_t phase_number = next_phase++;
    const ConvWeights& taps = phases->list[phase_number];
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
      geometry.causal[number] = axis.is_causal(phase.size() == 1);
      output_bytes += take_phase(part.out, 2 + number, first, axis.stride);
      residual_bytes +=
          part.residual ? take_phase(*part.residual, 2 + number, first, axis.stride) : 0;
    }

    ConvProblem problem(geometry, part, w_.dtype(), epilogue);
    problem.filters *= joined;
    problem.shuffle = {joined,
                       {0, specs.out.used_stride(specs.out.rank() - 1),
                        specs.residual ? specs.residual->used_stride(specs.out.rank() - 1) : 0}};

    // A phase's padding stands for inputs that do not exist, and zero times infinity is NaN.
    const auto is_padded = [](const Axis& axis) { return axis.is_padded(); };
    const bool may_pad = std::ranges::none_of(geometry.axes, is_padded) || are_finite(weights_);
    plan->add(
        may_pad ? plan_part(phase_number, problem, taps) : plan_without_padding(problem, taps),
        output_bytes, residual_bytes);
  });
  return plan;
}

std::string TransposedConvLayer::justify(const ConvSpecs& specs) const {
  const TransposedGeometry geometry(specs.x.shape, weight_shape_, options_);
  const Shortcut* const shortcut = find_shortcut(geometry, specs, weights_, options_);
  return shortcut != nullptr
             ? shortcut->reason
             : "each phase of the stride is a convolution, which takes its cheapest algorithm";
}

}  // namespace stridewise
