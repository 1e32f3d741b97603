// Pooling and Resize, which both run as separable filters.

#include <memory>
#include <vector>

#include "graph/operators/composed.h"
#include "graph/operators/options.h"
#include "graph/operators/pad.h"
#include "ops/bands/row_layer.h"
#include "ops/index/scatter.h"
#include "ops/normalize/norms.h"
#include "ops/resample/maxima.h"
#include "ops/resample/plan.h"
#include "ops/resample/pool.h"
#include "ops/resample/resize.h"

namespace stridewise::graph {
namespace {

// Adds output 0, and returns the step that writes it. `Geometry` is `Pooling` or `Resizing`.
template <class Geometry>
Step filter_step(NodePlanner& planner, const Geometry& geometry) {
  const TensorSpec x = planner.input(0);
  const TensorSpec out = planner.add_output(0, geometry.output_shape());
  if (element_count(out.shape) == 0) {
    return {};
  }

  Step step = {.algorithm = std::string(ResamplePlan::name),
               .reason = [] { return "no other applies"; },
               .complete =
                   [=](Step& whole) {
                     whole.work = std::make_shared<const ResamplePlan>(x, out, geometry.filter());
                   }};
  if constexpr (std::is_same_v<Geometry, Pooling>) {
    step.rows = planner.has_output(1) ? nullptr : RowLayer::of(geometry, {x, out});
  }
  return step;
}

PoolOptions read_window(AttributeReader& attributes, PoolKind kind) {
  PoolOptions options = {.kind = kind,
                         .kernel = attributes.require<Integers>("kernel_shape"),
                         .strides = attributes.get<Integers>("strides", {}),
                         .dilations = attributes.get<Integers>("dilations", {}),
                         .auto_pad = read_auto_pad(attributes),
                         .ceil_mode = attributes.flag("ceil_mode")};
  if (const std::optional<Integers> pads = attributes.find<Integers>("pads")) {
    options.pads = paired_pads(*pads, options.kernel.size());
  }
  return options;
}

PoolAttributes read_average_pool(AttributeReader& attributes) {
  PoolOptions options = read_window(attributes, PoolKind::average);
  options.count_padding = attributes.flag("count_include_pad");
  options.divisor = attributes.extension<int64_t>("divisor").value_or(0);
  return {options};
}

PoolAttributes read_max_pool(AttributeReader& attributes) {
  return {read_window(attributes, PoolKind::maximum),
          attributes.flag("storage_order") ? Numbering::column_major : Numbering::row_major};
}

void plan_pool(NodePlanner& planner, const PoolAttributes& options) {
  const Pooling pooling(planner.input(0), options.window);
  Step step = filter_step(planner, pooling);
  if (planner.has_output(1)) {
    planner.add_output(1, pooling.output_shape());
  }
  if (planner.has_output(1) && element_count(pooling.output_shape()) > 0) {
    step.make_complete();
    step.work.run = [pool = step.work.run, windows = pooling.filter(),
                     numbering = options.numbering](const Operands& operands) {
      pool(operands);
      locate_maxima(operands.outputs[1], operands.inputs[0], windows, numbering);
    };
  }
  planner.set_step(std::move(step));
}

struct NormPoolAttributes {
  PoolOptions window;
  int64_t p;
};

NormPoolAttributes read_norm_pool(AttributeReader& attributes) {
  return {read_window(attributes, PoolKind::average), attributes.get<int64_t>("p", 2)};
}

Placeholder compose_norm_pool(NodeComposer& node, const NormPoolAttributes& given) {
  return pool_norms(node, node.input(0), given.window, static_cast<double>(given.p));
}

PoolOptions read_unpool(AttributeReader& attributes) {
  const auto kernel = attributes.require<Integers>("kernel_shape");
  return {.kernel = kernel,
          .strides = attributes.get<Integers>("strides", Integers(kernel.size(), 1)),
          .pads = paired_pads(attributes.get<Integers>("pads", Integers(2 * kernel.size())),
                              std::ssize(kernel))};
}

Placeholder compose_unpool(NodeComposer& node, const PoolOptions& window) {
  const Placeholder x = node.input(0);
  return unpool(
      node, x, node.input(1),
      node.planner.has_input(2) ? Dims(node.planner.integers(2)) : unpooled_shape(x.shape, window));
}

// In each list, the first is the default.

constexpr Choice<Interpolation> interpolations[] = {
    {"nearest", Interpolation::nearest},
    {"linear", Interpolation::linear},
    {"cubic", Interpolation::cubic},
};

constexpr Choice<Coordinates> coordinate_modes[] = {
    {"half_pixel", Coordinates::half_pixel},
    {"half_pixel_symmetric", Coordinates::half_pixel_symmetric},
    {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
    {"tf_half_pixel_for_nn", Coordinates::output_centers},
    {"align_corners", Coordinates::align_corners},
    {"asymmetric", Coordinates::asymmetric},
    {"tf_crop_and_resize", Coordinates::crop},
};

constexpr Choice<NearestRule> nearest_rules[] = {
    {"round_prefer_floor", NearestRule::half_down},
    {"round_prefer_ceil", NearestRule::half_up},
    {"floor", NearestRule::floor},
    {"ceil", NearestRule::ceil},
};

constexpr Choice<AspectRatio> aspect_ratios[] = {
    {"stretch", AspectRatio::stretch},
    {"not_larger", AspectRatio::not_larger},
    {"not_smaller", AspectRatio::not_smaller},
};

// An input that is left out reads as an empty list.
std::vector<double> numbers(const NodePlanner& planner, int index) {
  std::vector<double> list;
  if (planner.has_input(index)) {
    const View value = planner.value(index);
    if (value.size() > int64_t{2} * max_rank) {
      fail("input ", index, " must have at most two entries per axis, got shape ", value.shape());
    }
    for_each_index(value.shape(),
                   [&](const Dims& place) { list.push_back(value.at(place).as<double>()); });
  }
  return list;
}

ResizeOptions read_resize(AttributeReader& attributes) {
  return {.axes = attributes.get<Integers>("axes", {}),
          .aspect_ratio = attributes.choose("keep_aspect_ratio_policy", aspect_ratios),
          .interpolation = attributes.choose("mode", interpolations),
          .coordinates = attributes.choose("coordinate_transformation_mode", coordinate_modes),
          .nearest = attributes.choose("nearest_mode", nearest_rules),
          .cubic_coefficient = attributes.get<float>("cubic_coeff_a", -0.75F),
          .antialias = attributes.flag("antialias"),
          .exclude_outside = attributes.flag("exclude_outside"),
          .outside_value = attributes.get<float>("extrapolation_value", 0)};
}

void plan_resize(NodePlanner& planner, ResizeOptions options) {
  options.region = numbers(planner, 1);
  options.scales = numbers(planner, 2);
  options.sizes = planner.has_input(3) ? planner.integers(3) : Integers();
  planner.set_step(filter_step(planner, Resizing(planner.input(0), options)));
}

constexpr Operator resample_rows[] = {
    {Op::AveragePool,
     "AveragePool",
     {"x"},
     planned<plan_pool, read_average_pool>(),
     keeping_sizes<2>},
    {Op::LpPool, "LpPool", {"x"}, composed<compose_norm_pool, read_norm_pool>(), keeping_sizes<2>},
    {Op::MaxUnpool,
     "MaxUnpool",
     {"x", "indices", shaping("output_shape").optional()},
     composed<compose_unpool, read_unpool>(),
     any_shape},
    {.op = Op::MaxPool,
     .name = "MaxPool",
     .inputs = {"x"},
     .implementation = planned<plan_pool, read_max_pool>(),
     .shape = keeping_sizes<2>,
     .type = first_and_others<type_of_first, always<DType::int64>>,
     .traits = selects,
     .most_outputs = 2},
    {Op::Resize,
     "Resize",
     {"x", shaping("roi").optional(), shaping("scales").optional(), shaping("sizes").optional()},
     planned<plan_resize, read_resize>(),
     keeping_sizes<0>,
     type_of_first,
     writes_any_layout},
};

}  // namespace

std::span<const Operator> resample_operators() {
  return resample_rows;
}

}  // namespace stridewise::graph
