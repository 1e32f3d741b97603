// The element-wise operators that only passes make.

#include "graph/ir/fusion.h"
#include "graph/operators/options.h"
#include "graph/operators/row.h"
#include "ops/elementwise/formula_plan.h"

namespace stridewise::graph {
namespace {

template <class Options>
DType type_in(const Inference& node, int /*output*/) {
  return node.options<Options>().dtype;
}

void plan_formula(NodePlanner& planner, const FormulaAttributes& options) {
  std::vector<TensorSpec> inputs(planner.input_count());
  for (int index = 0; index < planner.input_count(); ++index) {
    inputs[index] = planner.input(index);
  }
  planner.set_step(
      {.algorithm = "one pass",
       .works_in_place = true,
       .reason = [] { return "what lies between the operators stays in cache"; },
       .complete = [&options, inputs = std::move(inputs), out = planner.add_broadcast_output()](
                       Step& step) { step.work = FormulaPlan(options.formula, inputs, out); }});
}

// The fused node keeps this one among its parts, and so the formula alive.
std::optional<Activation> formula_as_activation(const Graph& graph, const Node& node) {
  const auto& [formula, dtype] = node.options_as<FormulaAttributes>();
  const bool keeps_type = node.inputs.size() == 1 && graph.type(node.inputs[0]).dtype == dtype;
  return keeps_type ? std::optional(
                          Activation{.kind = Activation::Kind::formula, .formula = formula.get()})
                    : std::nullopt;
}

void plan_byte_map(NodePlanner& planner, const ByteMapAttributes& options) {
  const TensorSpec out = planner.add_broadcast_output();
  const auto strides = [&](int index) {
    return broadcast_strides(planner.input(index), out.shape);
  };
  Step step = {.work = ByteMapPlan(*options.map, out.shape,
                                   {out.strides, strides(0), strides(planner.input_count() - 1)})};
  if (options.map->table) {
    step.algorithm = "table";
    step.reason = [] { return "its input has only 256 values"; };
  }
  planner.set_step(std::move(step));
}

void plan_quantized_mean(NodePlanner& planner, const QuantizedMeanAttributes& options) {
  const TensorSpec x = planner.input(0);
  if (x.rank() < 2) {
    fail("x must have shape [N, C, ...], got ", x.shape);
  }
  const TensorSpec out = planner.add_output(0, AxisSet::from(2).collapse(x.shape));
  const ReducePlan average(Reduction::mean, x, AxisSet::from(2), out);
  const MapPlan dequantize({DType::float32,
                            kernels::table<kernels::QuantizedKernels>().dequantize_floats,
                            {options.codec.scale, static_cast<double>(options.codec.zero_point)}},
                           {out}, out);
  const auto run = [=](const Operands& operands) {
    average.run(operands);
    dequantize.run({operands.outputs[0]}, operands.outputs[0]);
  };
  planner.set_step({{run, average.scratch_bytes()}});
}

constexpr Operator fused_rows[] = {
    {.op = Op::Formula,
     .name = "Formula",
     .inputs = {InputPort("x").variadic()},
     .implementation = planned<plan_formula, from_a_pass<FormulaAttributes>>(),
     .shape = broadcast_inputs,
     .type = type_in<FormulaAttributes>,
     .traits = not_in_onnx,
     .activation = formula_as_activation},
    {Op::Lookup,
     "Lookup",
     {"x"},
     planned<plan_byte_map, from_a_pass<ByteMapAttributes>>(),
     shape_of_first,
     type_in<ByteMapAttributes>,
     not_in_onnx},
    {Op::QLinearAdd,
     "QLinearAdd",
     {"a", "b"},
     planned<plan_byte_map, from_a_pass<ByteMapAttributes>>(),
     broadcast_inputs,
     type_in<ByteMapAttributes>,
     commutative | not_in_onnx},
    {Op::QLinearMul,
     "QLinearMul",
     {"a", "b"},
     planned<plan_byte_map, from_a_pass<ByteMapAttributes>>(),
     broadcast_inputs,
     type_in<ByteMapAttributes>,
     commutative | not_in_onnx},
    {Op::QLinearGlobalAveragePool,
     "QLinearGlobalAveragePool",
     {"x"},
     planned<plan_quantized_mean, from_a_pass<QuantizedMeanAttributes>>(),
     keeping_sizes<2>,
     always<DType::float32>,
     not_in_onnx},
};

}  // namespace

std::span<const Operator> fused_operators() {
  return fused_rows;
}

}  // namespace stridewise::graph
