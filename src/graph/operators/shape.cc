// Operators that measure a tensor, make one from a description, or copy one into a new arrangement.

#include <algorithm>
#include <vector>

#include "graph/operators/operator.h"
#include "ops/shape/range.h"
#include "ops/shape/rearrange.h"

namespace stridewise::graph {
namespace {

Scalar single_value(const NodePlanner& planner, int index) {
  const Tensor& value = planner.value(index);
  if (value.size() != 1) {
    fail("input ", index, " must have one element, got shape ", value.shape());
  }
  return value.reshape({}).at({});
}

// A step that sets every element of one output.
Step fill_step(int output, const Scalar& element) {
  return {.run = [=](const Operands& operands) { fill_into(operands.outputs[output], element); }};
}

void plan_shape(NodePlanner& planner) {
  const Dims& shape = planner.input(0).shape;
  const Attributes& attributes = planner.attributes();
  const Tensor sizes = Tensor::empty(shape.size(), DType::int64);
  std::copy(shape.begin(), shape.end(), static_cast<int64_t*>(sizes.data()));
  planner.add_value(
      0, sizes.slice(0, {attributes.find<int64_t>("start"), attributes.find<int64_t>("end")}));
}

void plan_size(NodePlanner& planner) {
  planner.add_value(0, Tensor::of({element_count(planner.input(0).shape)}).reshape({}));
}

Tensor fill_of(const Node& node) {
  return node.attributes.get<Tensor>("value", Tensor::of({0.0F}));
}

DType fill_type(const Node& node, InputTypes /*inputs*/, int /*output*/) {
  return fill_of(node).dtype();
}

void plan_constant_of_shape(NodePlanner& planner) {
  const Tensor value = fill_of(planner.node());
  if (value.size() != 1) {
    fail("value must have one element, got shape ", value.shape());
  }

  planner.add_output(0, value.dtype(), planner.integers(0), Layout::row_major);
  planner.set_step(fill_step(0, value.reshape({}).at({})));
}

void plan_dropout(NodePlanner& planner) {
  const auto setting = [&](int index, double fallback) {
    return planner.has_input(index) ? single_value(planner, index).as<double>() : fallback;
  };
  if (setting(2, 0) != 0 && setting(1, 0.5) != 0) {
    fail("training_mode is not supported, unless the ratio is 0");
  }

  planner.add_view(0, 0, [](const View& x) { return x; });
  if (planner.has_output(1)) {
    planner.add_output(1, DType::boolean, planner.input(0).shape);
    planner.set_step(fill_step(1, Scalar(true).to(DType::boolean)));
  }
}

void plan_range(NodePlanner& planner) {
  const NumberRange range(single_value(planner, 0), single_value(planner, 1),
                          single_value(planner, 2));
  planner.add_output(0, planner.input(0).dtype, range.size());
  planner.set_step(
      {.run = [range](const Operands& operands) { range.write(operands.outputs[0]); }});
}

void plan_concat(NodePlanner& planner) {
  const TensorSpec& first = planner.input(0);
  const int axis = normalize_axis(planner.attributes().get<int64_t>("axis"), first.rank());

  // Any input can speak for channels-last, since one with a single channel has no layout.
  std::vector<TensorSpec> parts;
  std::optional<Layout> layout;
  for (int index = 0; index < planner.input_count(); ++index) {
    const TensorSpec& part = parts.emplace_back(planner.input(index));
    if (layout_like(part.shape, part.strides) == Layout::channels_last) {
      layout = Layout::channels_last;
    }
  }

  planner.add_output(0, first.dtype, concatenated_shape(parts, axis), layout);
  const auto run = [axis](const Operands& operands) {
    concatenate_into(operands.outputs[0], operands.inputs, axis);
  };
  planner.set_step({.run = run, .joined_axis = axis});
}

void plan_tile(NodePlanner& planner) {
  const TensorSpec& x = planner.input(0);
  planner.add_output(0, x.dtype, tiled_shape(x.shape, planner.integers(1)));
  planner.set_step({.run = [](const Operands& operands) {
    tile_into(operands.outputs[0], operands.inputs[0]);
  }});
}

void plan_gather(NodePlanner& planner) {
  const TensorSpec& x = planner.input(0);
  const int axis = normalize_axis(planner.attributes().get<int64_t>("axis", 0), x.rank());
  const Dims shape = gathered_shape(x.shape, planner.input(1), axis);

  if (const std::optional<Tensor> fixed = planner.constant(1); fixed && fixed->size() == 1) {
    const auto index = fixed->reshape({}).at({}).as<int64_t>();
    planner.add_view(0, 0,
                     [=](const View& data) { return select(data, axis, index).reshape(shape); });
    return;
  }

  planner.add_output(0, x.dtype, shape);
  planner.set_step({.run = [axis](const Operands& operands) {
    gather_into(operands.outputs[0], operands.inputs[0], operands.inputs[1], axis);
  }});
}

template <auto OutputShape, auto Rearrange>
void plan_blocks(NodePlanner& planner) {
  const auto mode = planner.attributes().get<std::string>("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") {
    fail("mode must be DCR or CRD, got '", mode, "'");
  }
  const PixelBlocks blocks = {.size = planner.attributes().get<int64_t>("blocksize"),
                              .channel_major = mode == "CRD"};

  const TensorSpec& x = planner.input(0);
  planner.add_output(0, x.dtype, OutputShape(x.shape, blocks));
  planner.set_step({.run = [blocks](const Operands& operands) {
    Rearrange(operands.outputs[0], operands.inputs[0], blocks);
  }});
}

}  // namespace

std::span<const Operator> shape_operators() {
  static constexpr Operator operators[] = {
      {"Concat", plan_concat, "axis"},
      {.type = "ConstantOfShape",
       .plan = plan_constant_of_shape,
       .attributes = "value",
       .planned_inputs = inputs_at(0),
       .result = fill_type},
      {"DepthToSpace", plan_blocks<depth_to_space_shape, depth_to_space_into>, "blocksize mode"},
      {.type = "Dropout",
       .plan = plan_dropout,
       .attributes = "seed",
       .planned_inputs = inputs_at(1, 2),
       .result = first_and_others<like_input<0>, always<DType::boolean>>},
      {"Gather", plan_gather, "axis"},
      {"Range", plan_range, "stash_type", inputs_at(0, 1, 2)},
      {.type = "Shape",
       .plan = plan_shape,
       .attributes = "end start",
       .result = always<DType::int64>,
       .reads_only_shapes = true},
      {.type = "Size",
       .plan = plan_size,
       .result = always<DType::int64>,
       .reads_only_shapes = true},
      {"SpaceToDepth", plan_blocks<space_to_depth_shape, space_to_depth_into>, "blocksize mode"},
      {"Tile", plan_tile, "", inputs_at(1)},
  };
  return operators;
}

}  // namespace stridewise::graph
