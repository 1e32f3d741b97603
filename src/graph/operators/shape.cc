// Operators that measure a tensor, make one from a description, or copy one into a new arrangement.

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"
#include "graph/operators/row.h"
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

Step fill_step(const Scalar& element) {
  return {[=](const Operands& operands) { fill_into(operands.outputs[0], element); }};
}

Slice read_shape(AttributeReader& attributes) {
  return {attributes.find<int64_t>("start"), attributes.find<int64_t>("end")};
}

Tensor sizes_of(const Dims& shape, const Slice& range) {
  const Tensor sizes = Tensor::empty(shape.size(), DType::int64);
  std::copy(shape.begin(), shape.end(), static_cast<int64_t*>(sizes.data()));
  return sizes.slice(0, range);
}

void plan_shape(NodePlanner& planner, const Slice& range) {
  planner.add_value(0, sizes_of(planner.input(0).shape, range));
}

PartialShape shape_of_sizes(const Inference& node, int /*output*/) {
  const PartialShape x = node.input(0).shape;
  return x ? sizes_of(*x, node.options<Slice>()).shape() : unknown_sizes(1);
}

void plan_size(NodePlanner& planner) {
  planner.add_value(0, Tensor::of({element_count(planner.input(0).shape)}).reshape({}));
}

template <int Rank>
PartialShape of_rank(const Inference& /*node*/, int /*output*/) {
  return unknown_sizes(Rank);
}

Scalar read_fill(AttributeReader& attributes) {
  const auto value = attributes.get<Tensor>("value", Tensor::of({0.0F}));
  if (value.size() != 1) {
    fail("value must have one element, got shape ", value.shape());
  }
  return value.reshape({}).at({});
}

DType fill_type(const Inference& node, int /*output*/) {
  return node.options<Scalar>().dtype();
}

PartialShape filled_shape(const Inference& node, int /*output*/) {
  return listed_shape(node, 0);
}

void plan_constant_of_shape(NodePlanner& planner, const Scalar& element) {
  planner.add_output(0, planner.integers(0), Layout::row_major);
  planner.set_step(fill_step(element));
}

struct NoOptions {};

NoOptions read_dropout(AttributeReader& attributes) {
  attributes.ignore("seed");
  return {};
}

void plan_dropout(NodePlanner& planner, NoOptions /*options*/) {
  const auto setting = [&](int index, double fallback) {
    return planner.has_input(index) ? single_value(planner, index).as<double>() : fallback;
  };
  if (setting(2, 0) != 0 && setting(1, 0.5) != 0) {
    fail("training_mode is not supported, unless the ratio is 0");
  }

  planner.pass_through();
  if (planner.has_output(1)) {
    planner.add_output(1, planner.input(0).shape);
    planner.set_step(fill_step(Scalar(true).to(DType::boolean)));
  }
}

NoOptions read_range(AttributeReader& attributes) {
  attributes.ignore("stash_type");
  return {};
}

void plan_range(NodePlanner& planner, NoOptions /*options*/) {
  const NumberRange range(single_value(planner, 0), single_value(planner, 1),
                          single_value(planner, 2));
  planner.add_output(0, range.size());
  planner.set_step({[range](const Operands& operands) { range.write(operands.outputs[0]); }});
}

AxisOption read_concat(AttributeReader& attributes) {
  return {attributes.require<int64_t>("axis")};
}

void plan_concat(NodePlanner& planner, AxisOption option) {
  const int axis = normalize_axis(option.axis, planner.input(0).rank());

  // Any input can speak for channels-last, since one with a single channel has no layout.
  std::vector<TensorSpec> parts;
  std::optional<Layout> layout;
  for (int index = 0; index < planner.input_count(); ++index) {
    const TensorSpec& part = parts.emplace_back(planner.input(index));
    if (layout_like(part.shape, part.strides) == Layout::channels_last) {
      layout = Layout::channels_last;
    }
  }

  planner.add_output(0, concatenated_shape(parts, axis), layout);
  const auto run = [axis](const Operands& operands) {
    concatenate_into(operands.outputs[0], operands.inputs, axis);
  };
  planner.set_step({.work = run, .joined_axis = axis});
}

// Any one part can tell the rank, and the sizes that they all share.
PartialShape concat_shape(const Inference& node, int /*output*/) {
  PartialShape shape;
  Wide length = 0;
  bool has_length = true;
  int axis = 0;
  for (int index = 0; index < node.input_count(); ++index) {
    const PartialShape part = node.input(index).shape;
    if (!part || (shape && part->size() != shape->size())) {
      has_length = false;
      continue;
    }

    axis = normalize_axis(node.options<AxisOption>().axis, part->size());
    shape = shape.value_or(*part);
    std::transform(part->begin(), part->end(), shape->begin(), shape->begin(),
                   [](int64_t size, int64_t other) { return size == unknown_size ? other : size; });
    length += (*part)[axis];
    has_length = has_length && (*part)[axis] != unknown_size;
  }
  if (shape) {
    (*shape)[axis] = has_length ? narrow(length).value_or(unknown_size) : unknown_size;
  }
  return shape;
}

void plan_tile(NodePlanner& planner) {
  planner.add_output(0, tiled_shape(planner.input(0).shape, planner.integers(1)));
  planner.set_step(
      {[](const Operands& operands) { tile_into(operands.outputs[0], operands.inputs[0]); }});
}

void plan_gather(NodePlanner& planner, AxisOption option) {
  const TensorSpec& x = planner.input(0);
  const int axis = normalize_axis(option.axis, x.rank());
  const Dims shape = gathered_shape(x.shape, planner.input(1), axis);

  if (const std::optional<Tensor> fixed = planner.constant(1); fixed && fixed->size() == 1) {
    const auto index = fixed->reshape({}).at({}).as<int64_t>();
    planner.add_view(0, [=](const View& data) { return select(data, axis, index).reshape(shape); });
    return;
  }

  planner.add_output(0, shape);
  planner.set_step({[axis](const Operands& operands) {
    gather_into(operands.outputs[0], operands.inputs[0], operands.inputs[1], axis);
  }});
}

PartialShape gather_shape(const Inference& node, Dims x) {
  const auto [dtype, indices] = node.input(1);
  const int axis = normalize_axis(node.options<AxisOption>().axis, x.size());
  return indices ? PartialShape(gathered_shape(x, {dtype, *indices, {}}, axis)) : std::nullopt;
}

PixelBlocks read_blocks(AttributeReader& attributes) {
  const auto mode = attributes.get<std::string>("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") {
    fail("mode must be DCR or CRD, got '", mode, "'");
  }
  return {.size = attributes.require<int64_t>("blocksize"), .channel_major = mode == "CRD"};
}

template <auto OutputShape, auto Rearrange>
void plan_blocks(NodePlanner& planner, const PixelBlocks& blocks) {
  planner.add_output(0, OutputShape(planner.input(0).shape, blocks));
  planner.set_step({[blocks](const Operands& operands) {
    Rearrange(operands.outputs[0], operands.inputs[0], blocks);
  }});
}

constexpr InputPort measured = used_as(Use::measure, "x");

constexpr Operator shape_rows[] = {
    {.op = Op::Concat,
     .name = "Concat",
     .inputs = {InputPort("x").variadic()},
     .implementation = planned<plan_concat, read_concat>(),
     .shape = concat_shape,
     .axis = axis_in<AxisOption>},
    {Op::ConstantOfShape,
     "ConstantOfShape",
     {shaping("shape")},
     planned<plan_constant_of_shape, read_fill>(),
     filled_shape,
     fill_type},
    {Op::DepthToSpace,
     "DepthToSpace",
     {"x"},
     planned<plan_blocks<depth_to_space_shape, depth_to_space_into>, read_blocks>(),
     keeping_sizes<1>},
    {.op = Op::Dropout,
     .name = "Dropout",
     .inputs = {"x", shaping("ratio").optional(), shaping("training_mode").optional()},
     .implementation = planned<plan_dropout, read_dropout>(),
     .type = first_and_others<type_of_first, always<DType::boolean>>,
     .traits = keeps_order,
     .most_outputs = 2},
    {Op::Gather,
     "Gather",
     {"x", "indices"},
     planned<plan_gather, read_axis<0>>(),
     from_first<gather_shape>},
    {Op::Range,
     "Range",
     {shaping("start"), shaping("limit"), shaping("delta")},
     planned<plan_range, read_range>(),
     of_rank<1>},
    {Op::Shape,
     "Shape",
     {measured},
     planned<plan_shape, read_shape>(),
     shape_of_sizes,
     always<DType::int64>},
    {Op::Size, "Size", {measured}, planned<plan_size>(), of_rank<0>, always<DType::int64>},
    {Op::SpaceToDepth,
     "SpaceToDepth",
     {"x"},
     planned<plan_blocks<space_to_depth_shape, space_to_depth_into>, read_blocks>(),
     keeping_sizes<1>},
    {Op::Tile, "Tile", {"x", shaping("repeats")}, planned<plan_tile>(), keeping_sizes<0>},
};

}  // namespace

std::span<const Operator> shape_operators() {
  return shape_rows;
}

}  // namespace stridewise::graph
