// QLinearAdd, which only `propagate_qdq` makes. Its scales and zero points are constant.

#include "ops/elementwise/quantized_add.h"

#include <cmath>

#include "graph/ir/fusion.h"
#include "graph/operators/row.h"
#include "ops/elementwise/map.h"

namespace stridewise::graph {
namespace {

kernels::ByteCodec read_codec(const NodePlanner& planner, int scale_input) {
  const auto element = [&](int index) {
    const std::optional<Tensor> constant = planner.constant(index);
    if (!constant) {
      fail("input ", index, " must be constant");
    }
    return constant->reshape({}).at({});
  };
  const Scalar zero_point = element(scale_input + 1);
  return {element(scale_input).as<float>(), zero_point.as<int32_t>(),
          zero_point.dtype() == DType::int8};
}

void plan_quantized_add(NodePlanner& planner) {
  const TensorSpec first = planner.input(0);
  const TensorSpec second = planner.input(3);
  if (first.dtype != planner.input(2).dtype || second.dtype != planner.input(5).dtype) {
    fail("each zero point must have the type of its codes");
  }

  const Activation clip = fused_activation(planner.node());
  const bool clips = clip.kind == Activation::Kind::clip;
  const kernels::QuantizedAdd rule = {.first = read_codec(planner, 1),
                                      .second = read_codec(planner, 4),
                                      .result = read_codec(planner, 6),
                                      .lowest = clips ? clip.alpha : -INFINITY,
                                      .highest = clips ? clip.beta : INFINITY};
  const TensorSpec out = planner.add_output(0, broadcast_shape(first.shape, second.shape));
  planner.set_step({QuantizedAddPlan(rule, first, second, out), {0, 3}});
}

PartialShape quantized_add_shape(const Inference& node, Dims first) {
  const PartialShape second = node.input(3).shape;
  return second ? PartialShape(broadcast_partial(first, *second)) : std::nullopt;
}

constexpr Operator quantized_add_rows[] = {
    {Op::QLinearAdd,
     "QLinearAdd",
     {"a", "a_scale", "a_zero_point", "b", "b_scale", "b_zero_point", "y_scale", "y_zero_point"},
     planned<plan_quantized_add>(),
     from_first<quantized_add_shape>,
     type_of<7>,
     not_in_onnx}};

}  // namespace

std::span<const Operator> quantized_add_operators() {
  return quantized_add_rows;
}

}  // namespace stridewise::graph
