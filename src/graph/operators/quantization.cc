// The operators that turn real numbers into codes and back.

#include "graph/operators/operator.h"
#include "ops/elementwise/quantize.h"

namespace stridewise::graph {
namespace {

ScaleSpecs read_scales(const NodePlanner& planner) {
  return {
      .scale = planner.input(1),
      .zero_point = planner.has_input(2) ? std::optional(planner.input(2)) : std::nullopt,
      .axis = planner.attributes().get<int64_t>("axis", 1),
      .block_size = planner.attributes().get<int64_t>("block_size", 0),
  };
}

template <TypeRule Fallback>
DType stated_type(const Node& node, InputTypes inputs, int output) {
  return node.attributes.get<DType>("output_dtype", Fallback(node, inputs, output));
}

DType code_type(const Node& /*node*/, InputTypes inputs, int /*output*/) {
  return inputs.size() > 2 ? inputs[2].value_or(DType::uint8) : DType::uint8;
}

// The codes, the scale and the zero point.
DType dynamic_types(const Node& /*node*/, InputTypes /*inputs*/, int output) {
  return output == 1 ? DType::float32 : DType::uint8;
}

TensorSpec add_scaled_output(NodePlanner& planner) {
  return planner.add_output(0, planner.output_type(0), planner.input(0).shape);
}

void set_scaling(NodePlanner& planner, const ScalingPlan& plan) {
  planner.set_step({[plan, has_zero_point = planner.has_input(2)](const Operands& operands) {
    plan.run(operands.inputs[0], operands.inputs[1], has_zero_point ? operands.inputs[2] : Place(),
             operands.outputs[0]);
  }});
}

void quantize(NodePlanner& planner) {
  const ScaleSpecs scales = read_scales(planner);
  const TensorSpec out = add_scaled_output(planner);
  const bool saturates = planner.attributes().get<int64_t>("saturate", 1) != 0;
  const QuantizeOptions options = {planner.attributes().find<DType>("precision"),
                                   saturates ? Overflow::saturate : Overflow::natural};
  set_scaling(planner, ScalingPlan::quantize(planner.input(0), scales, out, options));
}

// ONNX has no such operator. It multiplies by the scale, and adds a real offset before it rounds.
void quantize_affinely(NodePlanner& planner) {
  const Attributes& attributes = planner.attributes();
  const auto rounding = attributes.get<int64_t>("rounding", 0);
  if (rounding < 0 || rounding > static_cast<int64_t>(Rounding::towards_zero)) {
    fail("rounding ", rounding, " is not one of the modes");
  }

  const AffineOptions options = {.rounding = static_cast<Rounding>(rounding),
                                 .squares_scale = attributes.get<int64_t>("squares_scale", 0) != 0,
                                 .four_bits = attributes.get<int64_t>("four_bits", 0) != 0};
  const TensorSpec out = add_scaled_output(planner);
  set_scaling(planner, ScalingPlan::affine(planner.input(0), read_scales(planner), out, options));
}

void dequantize(NodePlanner& planner) {
  const ScaleSpecs scales = read_scales(planner);
  const TensorSpec out = add_scaled_output(planner);
  set_scaling(planner, ScalingPlan::dequantize(planner.input(0), scales, out));
}

void quantize_dynamically(NodePlanner& planner) {
  if (!planner.has_output(0) || !planner.has_output(1) || !planner.has_output(2)) {
    fail("expected three outputs: the codes, the scale and the zero point");
  }

  const TensorSpec x = planner.input(0);
  const DynamicQuantizePlan plan(x, add_scaled_output(planner));
  planner.add_output(1, planner.output_type(1), {});
  planner.add_output(2, planner.output_type(2), {});
  const auto run = [plan](const Operands& operands) {
    plan.run(operands.inputs[0], operands.outputs[0], operands.outputs[1], operands.outputs[2],
             operands.scratch);
  };
  planner.set_step({run, plan.scratch_bytes()});
}

constexpr Operator quantization_rows[] = {
    {.type = "AffineQuantize",
     .plan = quantize_affinely,
     .result = stated_type<always<DType::int8>>},
    {.type = "DequantizeLinear",
     .plan = dequantize,
     .attributes = "axis block_size output_dtype",
     .result = stated_type<like_input<1>>},
    {.type = "DynamicQuantizeLinear", .plan = quantize_dynamically, .result = dynamic_types},
    {.type = "QuantizeLinear",
     .plan = quantize,
     .attributes = "axis block_size output_dtype precision saturate",
     .result = stated_type<code_type>},
};

}  // namespace

std::span<const Operator> quantization_operators() {
  return quantization_rows;
}

}  // namespace stridewise::graph
