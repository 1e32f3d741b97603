// Reductions, running totals, and the global pools, which are reductions over the spatial axes.

#include "graph/operators/composed.h"
#include "graph/operators/options.h"
#include "ops/normalize/norms.h"
#include "ops/reduce/cumulative.h"
#include "ops/reduce/reduce.h"

namespace stridewise::graph {
namespace {

Dims reduced_shape(const Dims& shape, AxisSet axes, bool keeps_axes) {
  return keeps_axes ? axes.collapse(shape) : axes.remove(shape);
}

void set_reduction(NodePlanner& planner, Reduction reduction, AxisSet axes, bool keeps_axes) {
  const TensorSpec x = planner.input(0);
  const TensorSpec out = planner.add_output(0, reduced_shape(x.shape, axes, keeps_axes));
  planner.set_step({.complete = [=](Step& step) {
    step.work = ReducePlan(reduction, x, axes, out);
    step.averages_pixels = reduction == Reduction::mean && x.rank() == 4 && !axes.contains(0) &&
                           !axes.contains(1) && axes.contains(2) && axes.contains(3);
  }});
}

template <Reduction Kind>
ReduceAttributes read_reduce(AttributeReader& attributes) {
  return {Kind, attributes.flag("keepdims", true), !attributes.flag("noop_with_empty_axes")};
}

void plan_reduce(NodePlanner& planner, const ReduceAttributes& options) {
  const Dims named = planner.has_input(1) ? Dims(planner.integers(1)) : Dims();
  set_reduction(planner, options.reduction, options.axes_among(named, planner.input(0).rank()),
                options.keeps_axes);
}

PartialShape reduce_shape(const Inference& node, Dims x) {
  const auto& options = node.options<ReduceAttributes>();
  if (const std::optional<Dims> named = node.has_input(1) ? node.integers(1) : Dims()) {
    return reduced_shape(x, options.axes_among(*named, x.size()), options.keeps_axes);
  }
  return options.keeps_axes ? PartialShape(unknown_sizes(x.size())) : std::nullopt;
}

AxisSet spatial_axes(const TensorSpec& x) {
  if (x.rank() < 2) {
    fail("x must have shape [N, C, ...], got ", x.shape);
  }
  return AxisSet::from(2);
}

template <Reduction Kind>
void plan_global_pool(NodePlanner& planner) {
  set_reduction(planner, Kind, spatial_axes(planner.input(0)), /*keeps_axes=*/true);
}

PartialShape global_pool_shape(const Inference& /*node*/, Dims x) {
  return AxisSet::from(2).collapse(x);
}

struct ArgReduceAttributes {
  Dims shape_for(const Dims& x) const {
    return reduced_shape(x, AxisSet::only(search.axis, x.size()), keeps_axis);
  }

  ArgReduceOptions search;
  bool keeps_axis;
};

template <bool FindsMinimum>
ArgReduceAttributes read_arg_reduce(AttributeReader& attributes) {
  return {{.axis = attributes.get<int64_t>("axis", 0),
           .finds_minimum = FindsMinimum,
           .prefers_last = attributes.flag("select_last_index")},
          attributes.flag("keepdims", true)};
}

void plan_arg_reduce(NodePlanner& planner, const ArgReduceAttributes& options) {
  const TensorSpec x = planner.input(0);
  const TensorSpec out = planner.add_output(0, options.shape_for(x.shape));
  planner.set_step({ArgReducePlan(x, options.search, out)});
}

PartialShape arg_reduce_shape(const Inference& node, Dims x) {
  return node.options<ArgReduceAttributes>().shape_for(x);
}

struct PowerOption {
  double p;
};

PowerOption read_global_power(AttributeReader& attributes) {
  return {static_cast<double>(attributes.get<int64_t>("p", 2))};
}

Placeholder compose_global_norm(NodeComposer& node, PowerOption option) {
  return norms_over(node, node.input(0), spatial_axes(node.planner.input(0)), option.p);
}

template <CumulativeOptions::Kind Total>
CumulativeOptions read_cumulative(AttributeReader& attributes) {
  return {Total, 0, attributes.flag("exclusive"), attributes.flag("reverse")};
}

CumulativeOptions read_log_cumulative(AttributeReader& attributes) {
  return {CumulativeOptions::Kind::log_sum_exp, attributes.get<int64_t>("axis", 0)};
}

Placeholder compose_cumulative(NodeComposer& node, CumulativeOptions options) {
  options.axis = node.planner.has_input(1) ? node.planner.scalar(1).as<int64_t>() : options.axis;
  return accumulate(node, node.input(0), options);
}

template <CumulativeOptions::Kind Total>
constexpr Operator cumulative(Op op, std::string_view name) {
  return {op, name, {"x", shaping("axis")}, composed<compose_cumulative, read_cumulative<Total>>()};
}

template <Reduction Kind>
constexpr Operator reduction(Op op, std::string_view name) {
  return {op,
          name,
          {"x", shaping("axes").optional()},
          planned<plan_reduce, read_reduce<Kind>>(),
          from_first<reduce_shape>};
}

template <Reduction Kind>
constexpr Operator global_pool(Op op, std::string_view name) {
  return {op, name, {"x"}, planned<plan_global_pool<Kind>>(), from_first<global_pool_shape>};
}

template <bool FindsMinimum>
constexpr Operator arg_reduction(Op op, std::string_view name) {
  return {op,
          name,
          {"x"},
          planned<plan_arg_reduce, read_arg_reduce<FindsMinimum>>(),
          from_first<arg_reduce_shape>,
          always<DType::int64>};
}

constexpr Operator reduction_rows[] = {
    arg_reduction<false>(Op::ArgMax, "ArgMax"),
    arg_reduction<true>(Op::ArgMin, "ArgMin"),
    cumulative<CumulativeOptions::Kind::product>(Op::CumProd, "CumProd"),
    cumulative<CumulativeOptions::Kind::sum>(Op::CumSum, "CumSum"),
    {Op::LogCumSumExp, "LogCumSumExp", {"x"}, composed<compose_cumulative, read_log_cumulative>()},
    {Op::GlobalLpPool,
     "GlobalLpPool",
     {"x"},
     composed<compose_global_norm, read_global_power>(),
     from_first<global_pool_shape>},
    global_pool<Reduction::mean>(Op::GlobalAveragePool, "GlobalAveragePool"),
    global_pool<Reduction::maximum>(Op::GlobalMaxPool, "GlobalMaxPool"),
    reduction<Reduction::l1>(Op::ReduceL1, "ReduceL1"),
    reduction<Reduction::l2>(Op::ReduceL2, "ReduceL2"),
    reduction<Reduction::log_sum>(Op::ReduceLogSum, "ReduceLogSum"),
    reduction<Reduction::log_sum_exp>(Op::ReduceLogSumExp, "ReduceLogSumExp"),
    reduction<Reduction::maximum>(Op::ReduceMax, "ReduceMax"),
    reduction<Reduction::mean>(Op::ReduceMean, "ReduceMean"),
    reduction<Reduction::minimum>(Op::ReduceMin, "ReduceMin"),
    reduction<Reduction::product>(Op::ReduceProd, "ReduceProd"),
    reduction<Reduction::sum>(Op::ReduceSum, "ReduceSum"),
    reduction<Reduction::sum_of_squares>(Op::ReduceSumSquare, "ReduceSumSquare"),
};

}  // namespace

std::span<const Operator> reduction_operators() {
  return reduction_rows;
}

}  // namespace stridewise::graph
