// Pooling and Resize, which both run as separable filters.

#include <memory>
#include <vector>

#include "core/names.h"
#include "graph/operators/operator.h"
#include "graph/operators/pad.h"
#include "ops/bands/row_layer.h"
#include "ops/resample/plan.h"
#include "ops/resample/pool.h"
#include "ops/resample/resize.h"

namespace stridewise::graph {
namespace {

// Adds output 0, and returns the step that writes it. `Geometry` is `Pooling` or `Resizing`.
template <class Geometry>
Step filter_step(NodePlanner& planner, const Geometry& geometry) {
  const TensorSpec x = planner.input(0);
  const TensorSpec out = planner.add_output(0, x.dtype, geometry.output_shape());
  if (element_count(out.shape) == 0) {
    return {};
  }

  const auto plan = std::make_shared<const ResamplePlan>(x, out, geometry.filter());
  const auto run = [plan](const Operands& operands) {
    plan->run(operands.inputs[0], operands.outputs[0], operands.scratch);
  };
  Step step = {run, plan->scratch_bytes(), std::string(ResamplePlan::name)};
  step.reason = [] { return "no other applies"; };
  if constexpr (std::is_same_v<Geometry, Pooling>) {
    step.rows = planner.has_output(1) ? nullptr : RowLayer::of(geometry, {x, out});
  }
  return step;
}

bool flag(const Attributes& attributes, std::string_view name) {
  return attributes.get<int64_t>(name, 0) != 0;
}

Pooling read_pooling(const NodePlanner& planner, PoolKind kind) {
  const Attributes& attributes = planner.attributes();
  PoolOptions options = {.kind = kind,
                         .kernel = attributes.get<Integers>("kernel_shape"),
                         .strides = attributes.get<Integers>("strides", {}),
                         .dilations = attributes.get<Integers>("dilations", {}),
                         .ceil_mode = flag(attributes, "ceil_mode"),
                         .count_padding = flag(attributes, "count_include_pad"),
                         .divisor = attributes.get<int64_t>("divisor", 0)};
  if (const std::optional<Integers> pads = attributes.find<Integers>("pads")) {
    options.pads = paired_pads(*pads, options.kernel.size());
  }
  options.auto_pad = read_auto_pad(attributes);
  return {planner.input(0), options};
}

void plan_average_pool(NodePlanner& planner) {
  planner.set_step(filter_step(planner, read_pooling(planner, PoolKind::average)));
}

void plan_max_pool(NodePlanner& planner) {
  const Pooling pooling = read_pooling(planner, PoolKind::maximum);
  Step step = filter_step(planner, pooling);
  if (planner.has_output(1)) {
    planner.add_output(1, DType::int64, pooling.output_shape());
    const Numbering numbering = flag(planner.attributes(), "storage_order")
                                    ? Numbering::column_major
                                    : Numbering::row_major;
    step.run = [pool = step.run, pooling, numbering](const Operands& operands) {
      pool(operands);
      pooling.locate_maxima(operands.outputs[1], operands.inputs[0], numbering);
    };
  }
  planner.set_step(std::move(step));
}

template <class Value>
struct Choice {
  std::string_view name;
  Value value;
};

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

template <class Choices>
auto choose(const Attributes& attributes, std::string_view name, const Choices& choices) {
  const std::optional<std::string> given = attributes.find<std::string>(name);
  return given ? find_by_name(choices, *given, name).value : choices[0].value;
}

// An input that is left out reads as an empty list.
std::vector<double> numbers(const NodePlanner& planner, int index) {
  std::vector<double> list;
  if (planner.has_input(index)) {
    const Tensor& value = planner.value(index);
    if (value.size() > int64_t{2} * max_rank) {
      fail("input ", index, " must have at most two entries per axis, got shape ", value.shape());
    }
    for_each_index(value.shape(),
                   [&](const Dims& place) { list.push_back(value.at(place).as<double>()); });
  }
  return list;
}

void plan_resize(NodePlanner& planner) {
  const Attributes& attributes = planner.attributes();
  const ResizeOptions options = {
      .axes = attributes.get<Integers>("axes", {}),
      .scales = numbers(planner, 2),
      .sizes = planner.has_input(3) ? planner.integers(3) : Integers(),
      .aspect_ratio = choose(attributes, "keep_aspect_ratio_policy", aspect_ratios),
      .interpolation = choose(attributes, "mode", interpolations),
      .coordinates = choose(attributes, "coordinate_transformation_mode", coordinate_modes),
      .nearest = choose(attributes, "nearest_mode", nearest_rules),
      .cubic_coefficient = attributes.get<float>("cubic_coeff_a", -0.75F),
      .antialias = flag(attributes, "antialias"),
      .exclude_outside = flag(attributes, "exclude_outside"),
      .region = numbers(planner, 1),
      .outside_value = attributes.get<float>("extrapolation_value", 0)};
  planner.set_step(filter_step(planner, Resizing(planner.input(0), options)));
}

}  // namespace

std::span<const Operator> resample_operators() {
  static constexpr Operator operators[] = {
      {"AveragePool", plan_average_pool,
       "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
      {.type = "MaxPool",
       .plan = plan_max_pool,
       .attributes = "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
       .result = first_and_others<like_input<0>, always<DType::int64>>},
      {.type = "Resize",
       .plan = plan_resize,
       .attributes = "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
                     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
       .planned_inputs = inputs_at(1, 2, 3),
       .writes_any_layout = true},
  };
  return operators;
}

}  // namespace stridewise::graph
