// Reductions, and the global pools, which are reductions over the spatial axes.

#include "graph/operators/operator.h"
#include "ops/reduce/reduce.h"

namespace stridewise::graph {
namespace {

constexpr int axes_input = 1;

TensorSpec add_reduced_output(NodePlanner& planner, DType dtype, AxisSet axes) {
  const Dims& shape = planner.input(0).shape;
  const bool keeps_axes = planner.attributes().get<int64_t>("keepdims", 1) != 0;
  return planner.add_output(0, dtype, keeps_axes ? axes.collapse(shape) : axes.remove(shape));
}

void plan_reduction(NodePlanner& planner, Reduction reduction, AxisSet axes) {
  const TensorSpec x = planner.input(0);
  const ReducePlan plan(reduction, x, axes, add_reduced_output(planner, x.dtype, axes));
  const auto run = [plan](const Operands& operands) {
    plan.run(operands.inputs[0], operands.outputs[0], operands.scratch);
  };
  planner.set_step({run, plan.scratch_bytes()});
}

template <Reduction Kind>
void reduce(NodePlanner& planner) {
  const Integers axes = planner.has_input(axes_input) ? planner.integers(axes_input) : Integers();
  const bool takes_all =
      axes.empty() && planner.attributes().get<int64_t>("noop_with_empty_axes", 0) == 0;
  plan_reduction(planner, Kind,
                 takes_all ? AxisSet::from(0) : AxisSet(axes, planner.input(0).rank()));
}

template <Reduction Kind>
void global_pool(NodePlanner& planner) {
  if (planner.input(0).rank() < 2) {
    fail("x must have shape [N, C, ...], got ", planner.input(0).shape);
  }
  plan_reduction(planner, Kind, AxisSet::from(2));
}

template <bool FindsMinimum>
void arg_reduce(NodePlanner& planner) {
  const TensorSpec x = planner.input(0);
  const ArgReduceOptions options = {
      .axis = planner.attributes().get<int64_t>("axis", 0),
      .finds_minimum = FindsMinimum,
      .prefers_last = planner.attributes().get<int64_t>("select_last_index", 0) != 0,
  };
  const ArgReducePlan plan(
      x, options, add_reduced_output(planner, DType::int64, AxisSet::only(options.axis, x.rank())));
  planner.set_step(
      {[plan](const Operands& operands) { plan.run(operands.inputs[0], operands.outputs[0]); }});
}

template <Reduction Kind>
constexpr Operator reduction(std::string_view type) {
  return {type, reduce<Kind>, "keepdims noop_with_empty_axes", inputs_at(axes_input)};
}

constexpr Operator reduction_rows[] = {
    {.type = "ArgMax",
     .plan = arg_reduce<false>,
     .attributes = "axis keepdims select_last_index",
     .result = always<DType::int64>},
    {.type = "ArgMin",
     .plan = arg_reduce<true>,
     .attributes = "axis keepdims select_last_index",
     .result = always<DType::int64>},
    {"GlobalAveragePool", global_pool<Reduction::mean>},
    {"GlobalMaxPool", global_pool<Reduction::maximum>},
    reduction<Reduction::l1>("ReduceL1"),
    reduction<Reduction::l2>("ReduceL2"),
    reduction<Reduction::log_sum>("ReduceLogSum"),
    reduction<Reduction::log_sum_exp>("ReduceLogSumExp"),
    reduction<Reduction::maximum>("ReduceMax"),
    reduction<Reduction::mean>("ReduceMean"),
    reduction<Reduction::minimum>("ReduceMin"),
    reduction<Reduction::product>("ReduceProd"),
    reduction<Reduction::sum>("ReduceSum"),
    reduction<Reduction::sum_of_squares>("ReduceSumSquare"),
};

}  // namespace

std::span<const Operator> reduction_operators() {
  return reduction_rows;
}

}  // namespace stridewise::graph
