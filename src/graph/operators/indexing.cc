// Operators that read or write a tensor at indices, or by its elements' positions.

#include <cmath>

#include "graph/operators/composed.h"
#include "ops/index/gather.h"
#include "ops/index/patterns.h"
#include "ops/index/scatter.h"
#include "ops/index/take.h"

namespace stridewise::graph {
namespace {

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

Placeholder compose_gather_elements(NodeComposer& node, AxisOption option) {
  const Placeholder x = node.input(0);
  return gather_elements(node, x, node.input(1), option.axis);
}

AxisOption read_batch_axes(AttributeReader& attributes) {
  return {attributes.get<int64_t>("batch_dims", 0)};
}

Placeholder compose_gather_slabs(NodeComposer& node, AxisOption batch_axes) {
  const Placeholder x = node.input(0);
  return gather_slabs(node, x, node.input(1), batch_axes.axis);
}

PartialShape slabs_shape(const Inference& node, Dims x) {
  const PartialShape indices = node.input(1).shape;
  return indices ? PartialShape(gathered_slabs_shape(x, *indices, node.options<AxisOption>().axis))
                 : std::nullopt;
}

struct ScatterAttributes {
  ScatterRule rule;
  int64_t axis = 0;
};

ScatterAttributes read_scatter(AttributeReader& attributes) {
  static constexpr Choice<ScatterRule> rules[] = {{"none", ScatterRule::replace},
                                                  {"add", ScatterRule::add},
                                                  {"mul", ScatterRule::multiply},
                                                  {"min", ScatterRule::minimum},
                                                  {"max", ScatterRule::maximum}};
  return {attributes.choose("reduction", rules)};
}

ScatterAttributes read_scatter_elements(AttributeReader& attributes) {
  return {read_scatter(attributes).rule, attributes.get<int64_t>("axis", 0)};
}

Placeholder compose_scatter_elements(NodeComposer& node, const ScatterAttributes& given) {
  return scatter_elements(node, {node.input(0), node.input(1), node.input(2), given.rule},
                          given.axis);
}

Placeholder compose_scatter_slabs(NodeComposer& node, const ScatterAttributes& given) {
  return scatter_slabs(node, {node.input(0), node.input(1), node.input(2), given.rule});
}

struct CacheAttributes {
  int64_t axis;
  bool wraps;
};

CacheAttributes read_cache_update(AttributeReader& attributes) {
  static constexpr Choice<bool> modes[] = {{"linear", false}, {"circular", true}};
  return {attributes.get<int64_t>("axis", -2), attributes.choose("mode", modes)};
}

Placeholder compose_cache_update(NodeComposer& node, const CacheAttributes& given) {
  return update_caches(node, node.input(0), node.input(1), node.optional_input(2), given.axis,
                       given.wraps);
}

struct SequenceAxes {
  int64_t batch;
  int64_t time;
};

SequenceAxes read_sequence_axes(AttributeReader& attributes) {
  return {attributes.get<int64_t>("batch_axis", 1), attributes.get<int64_t>("time_axis", 0)};
}

Placeholder compose_reversal(NodeComposer& node, const SequenceAxes& axes) {
  return reverse_sequences(node, node.input(0), node.input(1), axes.batch, axes.time);
}

// The depth may be a float, like the indices.
Placeholder compose_one_hot(NodeComposer& node, AxisOption option) {
  const auto depth = Scalar(std::trunc(node.planner.scalar(1).as<double>())).as<int64_t>();
  return one_hot(node, node.input(0), depth, node.input(2), option.axis);
}

PartialShape one_hot_shape(const Inference& /*node*/, Dims indices) {
  return unknown_sizes(indices.size() + 1);
}

Placeholder compose_hardmax(NodeComposer& node, AxisOption option) {
  return hardmax(node, node.input(0), option.axis);
}

struct TriangleOption {
  bool keeps_upper;
};

TriangleOption read_triangle(AttributeReader& attributes) {
  return {attributes.flag("upper", true)};
}

Placeholder compose_triangle(NodeComposer& node, TriangleOption option) {
  return keep_triangle(node, node.input(0), node.optional_input(1), option.keeps_upper);
}

struct EyeAttributes {
  std::optional<DType> dtype;
  int64_t diagonal;
};

EyeAttributes read_eye(AttributeReader& attributes) {
  return {attributes.find<DType>("dtype"), attributes.get<int64_t>("k", 0)};
}

Placeholder compose_eye(NodeComposer& node, const EyeAttributes& given) {
  return eye(node, node.planner.output_type(0), node.planner.input(0).shape, given.diagonal);
}

constexpr Operator indexing_rows[] = {
    {Op::EyeLike,
     "EyeLike",
     {measured},
     composed<compose_eye, read_eye>(),
     shape_of_first,
     stated_or<EyeAttributes, type_of_first>},
    {Op::Gather,
     "Gather",
     {"x", "indices"},
     planned<plan_gather, read_axis<0>>(),
     from_first<gather_shape>},
    {Op::GatherElements,
     "GatherElements",
     {"x", "indices"},
     composed<compose_gather_elements, read_axis<0>>(),
     shape_of<1>},
    {Op::GatherND,
     "GatherND",
     {"x", "indices"},
     composed<compose_gather_slabs, read_batch_axes>(),
     from_first<slabs_shape>},
    {Op::Hardmax, "Hardmax", {"x"}, composed<compose_hardmax, read_axis<-1>>()},
    {Op::OneHot,
     "OneHot",
     {"indices", shaping("depth"), "values"},
     composed<compose_one_hot, read_axis<-1>>(),
     from_first<one_hot_shape>,
     type_of<2>},
    {Op::ReverseSequence,
     "ReverseSequence",
     {"x", "sequence_lens"},
     composed<compose_reversal, read_sequence_axes>()},
    {Op::ScatterElements,
     "ScatterElements",
     {"x", "indices", "updates"},
     composed<compose_scatter_elements, read_scatter_elements>()},
    {Op::ScatterND,
     "ScatterND",
     {"x", "indices", "updates"},
     composed<compose_scatter_slabs, read_scatter>()},
    {Op::TensorScatter,
     "TensorScatter",
     {"past_cache", "update", optional("write_indices")},
     composed<compose_cache_update, read_cache_update>()},
    {Op::Trilu, "Trilu", {"x", optional("k")}, composed<compose_triangle, read_triangle>()},
};

}  // namespace

std::span<const Operator> indexing_operators() {
  return indexing_rows;
}

}  // namespace stridewise::graph
