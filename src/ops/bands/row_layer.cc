#include "ops/bands/row_layer.h"

#include <algorithm>
#include <vector>

#include "ops/resample/plan.h"

namespace stridewise {
namespace {

bool can_be_cut(const Axis& rows, const ConvSpecs& specs) {
  const auto is_within_span = [&](int64_t pad) { return pad >= 0 && pad < rows.span(); };
  return element_count(specs.x.shape) > 0 && element_count(specs.out.shape) > 0 &&
         (rows.mode == PadMode::constant || !rows.is_padded()) &&
         is_within_span(rows.padding.before) && is_within_span(rows.padding.after);
}

class PoolPlan final : public ConvPlan {
 public:
  PoolPlan(const Pooling& pooling, const ConvSpecs& specs)
      : specs_(specs), plan_(specs.x, specs.out, pooling.filter()) {}

  std::string_view name() const override { return ResamplePlan::name; }
  int64_t scratch_bytes() const override { return plan_.scratch_bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    const auto& [x, out, residual] = specs_;
    plan_.run(View::from_pointer(operands.x, x.dtype, x.shape, x.strides),
              MutableView::from_pointer(operands.out, out.dtype, out.shape, out.strides), scratch);
  }

 private:
  ConvSpecs specs_;
  ResamplePlan plan_;
};

class NormalizationPlan final : public ConvPlan {
 public:
  NormalizationPlan(const BatchNormalizationPlan& plan, const NormalizationTerms<Place>& terms)
      : plan_(plan), terms_(terms) {}

  std::string_view name() const override { return {}; }
  int64_t scratch_bytes() const override { return plan_.scratch_bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    plan_.run(operands.x, terms_, operands.out, scratch);
  }

 private:
  BatchNormalizationPlan plan_;
  NormalizationTerms<Place> terms_;
};

// The options with every pad spelt out, and these on the rows.
template <class Options>
Options with_row_padding(Options options, const PerAxis<Axis>& axes, const Padding& padding) {
  options.auto_pad = AutoPad::none;
  options.pads = {};
  for (const Axis& axis : axes) {
    options.pads.push_back(options.pads.empty() ? padding : axis.padding);
  }
  return options;
}

struct ConvParts {
  ConvParts(std::shared_ptr<const ConvLayer> conv, const ConvSpecs& specs, double whole_cycles)
      : layer(std::move(conv)),
        whole(layer->geometry(specs.x.shape)),
        row_cycles(whole_cycles / static_cast<double>(specs.out.shape[0] * specs.out.shape[2])) {}

  ConvProblem problem(const LayerPart& part) const {
    const ConvOptions options = with_row_padding(layer->options(), whole.axes, part.padding);
    ConvGeometry geometry(part.specs.x.shape, layer->weights().w().shape(), options);
    geometry.causal = whole.causal;
    return layer->problem(geometry, part.specs);
  }

  std::shared_ptr<const ConvPlan> plan(const LayerPart& part) const {
    return plan_conv(problem(part), layer->weights());
  }

  double cycles(const LayerPart& part) const {
    // A depthwise or pointwise layer has no tiles of rows to lose. It only fetches its weights
    // again.
    const WeightTensor& w = layer->weights().w();
    const bool is_depthwise = whole.groups > 1 && whole.channels == 1;
    const bool is_pointwise = w.size() == w.shape()[0] * w.shape()[1];
    if (is_depthwise || is_pointwise) {
      return row_cycles * static_cast<double>(part.specs.out.shape[2]) +
             static_cast<double>(byte_count(w.shape(), w.dtype())) *
                 active_machine().rates.fetched_byte;
    }

    // The chains that a layer may be in ask about the same few parts again and again.
    const auto found = std::ranges::find(known, part, &Estimate::part);
    if (found != known.end()) {
      return found->cycles;
    }
    known.push_back({part, choose_conv(problem(part), layer->weights()).cycles});
    return known.back().cycles;
  }

  struct Estimate {
    LayerPart part;
    double cycles;
  };

  std::shared_ptr<const ConvLayer> layer;
  ConvGeometry whole;
  double row_cycles;
  mutable std::vector<Estimate> known;
};

}  // namespace

std::shared_ptr<const RowLayer> RowLayer::of(const std::shared_ptr<const ConvLayer>& layer,
                                             const ConvSpecs& specs, const ConvPlan& whole) {
  if (element_count(specs.x.shape) == 0 || element_count(specs.out.shape) == 0 ||
      layer->is_gated()) {
    return nullptr;
  }
  const auto parts = std::make_shared<const ConvParts>(layer, specs, whole.estimated_cycles);
  if (!can_be_cut(parts->whole.axes[0], specs)) {
    return nullptr;
  }
  const WeightTensor& w = layer->weights().w();
  return std::make_shared<RowLayer>(
      RowLayer{.specs = specs,
               .rows = parts->whole.axes[0],
               .plan = [parts](const LayerPart& part) { return parts->plan(part); },
               .cycles = [parts](const LayerPart& part) { return parts->cycles(part); },
               .whole_cycles = whole.estimated_cycles,
               .weight_bytes = byte_count(w.shape(), w.dtype())});
}

std::shared_ptr<const RowLayer> RowLayer::of(const Pooling& pooling, const ConvSpecs& specs) {
  // A last window that overhangs becomes padding, which an average might count.
  PoolOptions options = pooling.options();
  options.ceil_mode = options.ceil_mode && options.auto_pad == AutoPad::none;
  if (!can_be_cut(pooling.axes()[0], specs) || (options.ceil_mode && options.count_padding)) {
    return nullptr;
  }

  const auto plan = [options, axes = pooling.axes()](const LayerPart& part) {
    const Pooling cut(part.specs.x, with_row_padding(options, axes, part.padding));
    return std::make_shared<PoolPlan>(cut, part.specs);
  };
  return std::make_shared<RowLayer>(RowLayer{specs, pooling.axes()[0], plan});
}

std::shared_ptr<const RowLayer> RowLayer::of(const NormalizationTerms<Tensor>& lists, float epsilon,
                                             const Activation& activation, const ConvSpecs& specs) {
  if (specs.x.rank() < 3 || element_count(specs.x.shape) == 0) {
    return nullptr;
  }

  const auto plan = [=](const LayerPart& part) {
    const auto& [scale, bias, mean, variance] = lists;
    const NormalizationTerms<TensorSpec> terms = {TensorSpec::of(scale), TensorSpec::of(bias),
                                                  TensorSpec::of(mean), TensorSpec::of(variance)};
    return std::make_shared<NormalizationPlan>(
        BatchNormalizationPlan::of_lists(part.specs.x, terms, epsilon, part.specs.out, activation),
        NormalizationTerms<Place>{scale, bias, mean, variance});
  };
  return std::make_shared<RowLayer>(RowLayer{specs, {.size = specs.x.shape[2]}, plan});
}

}  // namespace stridewise
