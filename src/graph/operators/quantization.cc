// The operators that turn real numbers into codes and back.

#include "core/dtype.h"
#include "graph/ir/row_operation.h"
#include "graph/operators/options.h"
#include "graph/operators/row.h"
#include "ops/elementwise/quantize.h"

namespace stridewise::graph {
namespace {

ScalingAttributes read_scaling(AttributeReader& attributes) {
  return {attributes.get<int64_t>("axis", 1), attributes.get<int64_t>("block_size", 0),
          attributes.find<DType>("output_dtype")};
}

ScalingAttributes read_quantize(AttributeReader& attributes) {
  ScalingAttributes options = read_scaling(attributes);
  options.quantize = {attributes.find<DType>("precision"),
                      attributes.flag("saturate", true) ? Overflow::saturate : Overflow::natural};
  return options;
}

ScalingAttributes read_affine_quantize(AttributeReader& attributes) {
  const auto rounding = attributes.get<int64_t>("rounding", 0);
  if (rounding < 0 || rounding > static_cast<int64_t>(Rounding::towards_zero)) {
    fail("rounding ", rounding, " is not one of the modes");
  }

  ScalingAttributes options = read_scaling(attributes);
  options.affine = {.rounding = static_cast<Rounding>(rounding),
                    .squares_scale = attributes.flag("squares_scale"),
                    .four_bits = attributes.flag("four_bits")};
  return options;
}

ScaleSpecs scales_of(const NodePlanner& planner, const ScalingAttributes& options) {
  return {planner.input(1), planner.optional_input(2), options.axis, options.block_size};
}

TensorSpec add_scaled_output(NodePlanner& planner) {
  return planner.add_output(0, planner.input(0).shape);
}

void plan_quantize(NodePlanner& planner, const ScalingAttributes& options) {
  planner.set_step({ScalingPlan::quantize(planner.input(0), scales_of(planner, options),
                                          add_scaled_output(planner), options.quantize)});
}

// It multiplies by the scale, and adds a real offset before it rounds.
void plan_affine_quantize(NodePlanner& planner, const ScalingAttributes& options) {
  planner.set_step({ScalingPlan::affine(planner.input(0), scales_of(planner, options),
                                        add_scaled_output(planner), options.affine)});
}

void plan_dequantize(NodePlanner& planner, const ScalingAttributes& options) {
  planner.set_step({ScalingPlan::dequantize(planner.input(0), scales_of(planner, options),
                                            add_scaled_output(planner))});
}

void plan_dynamic_quantize(NodePlanner& planner) {
  if (!planner.has_output(1) || !planner.has_output(2)) {
    fail("expected three outputs: the codes, the scale and the zero point");
  }

  const DynamicQuantizePlan plan(planner.input(0), add_scaled_output(planner));
  planner.add_output(1, {});
  planner.add_output(2, {});
  planner.set_step({plan});
}

template <TypeRule Fallback>
DType stated_type(const Inference& node, int output) {
  return node.options<ScalingAttributes>().output_dtype.value_or(Fallback(node, output));
}

DType zero_point_type(const Inference& node, int /*output*/) {
  return node.has_input(2) ? node.input(2).dtype : DType::uint8;
}

// The codes, the scale and the zero point.
DType dynamic_quantize_type(const Inference& /*node*/, int output) {
  return output == 1 ? DType::float32 : DType::uint8;
}

PartialShape dynamic_quantize_shape(const Inference& node, int output) {
  return output == 0 ? node.input(0).shape : Dims();
}

// Scales for blocks have as many axes as the data.
int64_t* scaled_axis(std::any& options) {
  auto& scaling = std::any_cast<ScalingAttributes&>(options);
  return scaling.block_size == 0 ? &scaling.axis : nullptr;
}

std::optional<RowOperation> scaling_operation(const Graph& graph, const Node& node) {
  const std::optional<kernels::ByteCodec> codec = tensor_codec(graph, node);
  if (!codec) {
    return std::nullopt;
  }
  const auto& table = kernels::table<kernels::QuantizedKernels>();
  return RowOperation{
      node.op == Op::QuantizeLinear ? table.quantize_floats : table.dequantize_floats,
      {node.inputs[0]},
      {codec->scale, static_cast<double>(codec->zero_point), codec->is_signed ? -128.0 : 0.0}};
}

template <auto Plan, auto Read>
constexpr Operator scaling(Op op, std::string_view name, TypeRule type, Trait trait = no_traits) {
  return {.op = op,
          .name = name,
          .inputs = {"x", "scale", optional("zero_point")},
          .implementation = planned<Plan, Read>(),
          .type = type,
          .traits = trait,
          .axis = scaled_axis,
          .row_operation = scaling_operation};
}

constexpr Operator quantization_rows[] = {
    scaling<plan_affine_quantize, read_affine_quantize>(
        Op::AffineQuantize, "AffineQuantize", stated_type<always<DType::int8>>, not_in_onnx),
    scaling<plan_dequantize, read_scaling>(Op::DequantizeLinear, "DequantizeLinear",
                                           stated_type<type_of<1>>),
    scaling<plan_quantize, read_quantize>(Op::QuantizeLinear, "QuantizeLinear",
                                          stated_type<zero_point_type>),
    {.op = Op::DynamicQuantizeLinear,
     .name = "DynamicQuantizeLinear",
     .inputs = {"x"},
     .implementation = planned<plan_dynamic_quantize>(),
     .shape = dynamic_quantize_shape,
     .type = dynamic_quantize_type,
     .most_outputs = 3},
};

}  // namespace

std::optional<kernels::ByteCodec> tensor_codec(const Graph& graph, const Node& node) {
  if (node.op != Op::QuantizeLinear && node.op != Op::DequantizeLinear) {
    return std::nullopt;
  }
  const auto& options = node.options_as<ScalingAttributes>();
  DType reals = graph.type(node.inputs[0]).dtype;
  DType bytes = graph.type(node.outputs[0]).dtype;
  if (node.op == Op::DequantizeLinear) {
    std::swap(reals, bytes);
  }
  const auto element = [&](int index, DType dtype) -> std::optional<Scalar> {
    const Tensor* data = graph.constant(node.input(index));
    const bool is_one = data != nullptr && data->size() == 1 && data->dtype() == dtype;
    return is_one ? std::optional(data->reshape({}).at({})) : std::nullopt;
  };

  const std::optional<Scalar> scale = element(1, DType::float32);
  const std::optional<Scalar> zero_point =
      node.input(2) == no_value ? Scalar(0) : element(2, bytes);
  if (reals != DType::float32 || !is_quantized(bytes) || options.block_size != 0 ||
      options.quantize.precision || !scale || !zero_point ||
      !kernels::is_moderate_scale(scale->as<float>())) {
    return std::nullopt;
  }
  return kernels::ByteCodec{scale->as<float>(), zero_point->as<int32_t>(), bytes == DType::int8};
}

std::span<const Operator> quantization_operators() {
  return quantization_rows;
}

}  // namespace stridewise::graph
