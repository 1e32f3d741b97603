// QLinearAdd, which only `keep_codes` makes. Its inputs are the codes, scale and zero point of each
// operand, then the output's scale and zero point.

#include "ops/elementwise/code_sum.h"

#include <cmath>

#include "graph/ir/fusion.h"
#include "graph/operators/operator.h"
#include "ops/elementwise/map.h"

namespace stridewise::graph {
namespace {

kernels::ByteCodec read_codec(const NodePlanner& planner, int scale_input) {
  const auto element = [&](int index) { return planner.constant(index)->reshape({}).at({}); };
  const Scalar zero_point = element(scale_input + 1);
  return {element(scale_input).as<float>(), zero_point.as<int32_t>(),
          zero_point.dtype() == DType::int8};
}

void plan_code_sum(NodePlanner& planner) {
  if (!planner.node().fusion) {
    fail("this is not an operator of ONNX");
  }

  const TensorSpec first = planner.input(0);
  const TensorSpec second = planner.input(3);
  if (first.dtype != planner.input(2).dtype || second.dtype != planner.input(5).dtype) {
    fail("each zero point must have the type of its codes");
  }

  const Activation& clip = planner.node().fusion->activation;
  const bool clips = clip.kind == Activation::Kind::clip;
  const kernels::CodeSum rule = {.first = read_codec(planner, 1),
                                 .second = read_codec(planner, 4),
                                 .result = read_codec(planner, 6),
                                 .lowest = clips ? clip.alpha : -INFINITY,
                                 .highest = clips ? clip.beta : INFINITY};
  const TensorSpec out =
      planner.add_output(0, planner.input(7).dtype, broadcast_shape(first.shape, second.shape));
  planner.set_step({[plan = CodeSumPlan(rule, first, second, out)](const Operands& operands) {
    plan.run(operands.inputs[0], operands.inputs[3], operands.outputs[0]);
  }});
}

}  // namespace

std::span<const Operator> code_sum_operators() {
  static constexpr Operator operators[] = {
      {.type = "QLinearAdd", .plan = plan_code_sum, .result = like_input<7>}};
  return operators;
}

}  // namespace stridewise::graph
