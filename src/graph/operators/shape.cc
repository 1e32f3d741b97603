// Operators that measure a tensor, make one from a description, or copy one into a new arrangement.

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"
#include "graph/operators/composed.h"
#include "graph/operators/pad.h"
#include "ops/shape/range.h"
#include "ops/shape/rearrange.h"
#include "ops/shape/unfold.h"

namespace stridewise::graph {
namespace {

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

NoOptions read_range(AttributeReader& attributes) {
  attributes.ignore("stash_type");
  return {};
}

void plan_range(NodePlanner& planner, NoOptions /*options*/) {
  const NumberRange range(planner.scalar(0), planner.scalar(1), planner.scalar(2));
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

struct ColumnAttributes {
  std::optional<Integers> strides;
  std::optional<Integers> dilations;
  std::optional<Integers> pads;
};

ColumnAttributes read_columns(AttributeReader& attributes) {
  return {attributes.find<Integers>("strides"), attributes.find<Integers>("dilations"),
          attributes.find<Integers>("pads")};
}

Placeholder compose_col2im(NodeComposer& node, const ColumnAttributes& given) {
  const Dims image = node.planner.integers(1);
  const Integers ones(image.size(), 1);
  return add_up_columns(
      node, node.input(0), image,
      {node.planner.integers(2), given.strides.value_or(ones), given.dilations.value_or(ones),
       paired_pads(given.pads.value_or(Integers(2 * ones.size())), image.size())});
}

constexpr Operator shape_rows[] = {
    {Op::Col2Im,
     "Col2Im",
     {"x", shaping("image_shape"), shaping("block_shape")},
     composed<compose_col2im, read_columns>(),
     any_shape},
    {.op = Op::Concat,
     .name = "Concat",
     .inputs = {InputPort("x").variadic()},
     .implementation = planned<plan_concat, read_concat>(),
     .shape = concat_shape,
     .traits = selects,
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
     keeping_sizes<1>,
     type_of_first,
     selects},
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
     keeping_sizes<1>,
     type_of_first,
     selects},
    {Op::Tile,
     "Tile",
     {"x", shaping("repeats")},
     planned<plan_tile>(),
     keeping_sizes<0>,
     type_of_first,
     selects},
};

}  // namespace

std::span<const Operator> shape_operators() {
  return shape_rows;
}

}  // namespace stridewise::graph
