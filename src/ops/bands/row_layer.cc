#include "ops/bands/row_layer.h"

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

}  // namespace

std::shared_ptr<const RowLayer> RowLayer::of(const std::shared_ptr<const ConvLayer>& layer,
                                             const ConvSpecs& specs) {
  if (element_count(specs.x.shape) == 0) {
    return nullptr;
  }
  const View& w = layer->weights().w();
  const PerAxis<Axis> axes = ConvGeometry(specs.x.shape, w.shape(), layer->options()).axes;
  if (!can_be_cut(axes[0], specs)) {
    return nullptr;
  }

  const auto plan = [layer, axes](const ConvSpecs& part, const Padding& padding) {
    const ConvOptions options = with_row_padding(layer->options(), axes, padding);
    const ConvGeometry geometry(part.x.shape, layer->weights().w().shape(), options);
    return plan_conv({geometry, part, options}, layer->weights());
  };
  return std::make_shared<RowLayer>(RowLayer{specs, axes[0], layer->operations(specs.x.shape),
                                             byte_count(w.shape(), w.dtype()), plan});
}

std::shared_ptr<const RowLayer> RowLayer::of(const Pooling& pooling, const ConvSpecs& specs) {
  // A last window that overhangs becomes padding, which an average might count.
  PoolOptions options = pooling.options();
  options.ceil_mode = options.ceil_mode && options.auto_pad == AutoPad::none;
  if (!can_be_cut(pooling.axes()[0], specs) || (options.ceil_mode && options.count_padding)) {
    return nullptr;
  }

  const auto plan = [options, axes = pooling.axes()](const ConvSpecs& part,
                                                     const Padding& padding) {
    return std::make_shared<PoolPlan>(Pooling(part.x, with_row_padding(options, axes, padding)),
                                      part);
  };
  return std::make_shared<RowLayer>(
      RowLayer{.specs = specs, .rows = pooling.axes()[0], .plan = plan});
}

}  // namespace stridewise
