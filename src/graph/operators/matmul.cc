// The matrix products, with whatever the passes fused into them.

#include <algorithm>
#include <bitset>
#include <memory>
#include <utility>

#include "core/dtype.h"
#include "graph/ir/fusion.h"
#include "graph/operators/operator.h"
#include "graph/plan/plan.h"
#include "ops/matmul/plan.h"
#include "ops/shape/rules.h"

namespace stridewise::graph {
namespace {

// Gives a tensor that lies after a fused Transpose the product's order of axes.
TensorSpec as_product(const TensorSpec& spec, const Fusion& fusion) {
  return fusion.transposed_rank == 0
             ? spec
             : TensorSpec::of(stand_in(spec).permute(channels_last_order(fusion.transposed_rank)));
}

TensorSpec add_product(NodePlanner& planner, DType dtype, const Dims& shape, const Fusion& fusion) {
  if (fusion.transposed_rank == 0) {
    return planner.add_output(0, dtype, shape, Layout::row_major);
  }
  if (shape.size() != fusion.transposed_rank) {
    fail("perm must name each of the ", shape.size(), " axes, got ", fusion.transposed_rank);
  }

  Dims transposed = shape;
  std::rotate(transposed.begin() + 1, transposed.end() - 1, transposed.end());
  return as_product(planner.add_output(0, dtype, transposed, Layout::channels_last), fusion);
}

Step step_of(const std::shared_ptr<const MatMulPlan>& plan, decltype(Step::run) run) {
  return {.run = std::move(run),
          .scratch_bytes = plan->scratch_bytes(),
          .algorithm = std::string(plan->name()),
          .operations = plan->operations(),
          .reason = [plan] { return std::string(plan->reason()); }};
}

void plan_product(NodePlanner& planner, MatMulOptions options, bool has_c) {
  if (is_quantized(planner.input(0).dtype)) {
    fail("a has type ", planner.input(0).dtype, ", which takes MatMulInteger");
  }
  const Fusion fusion = fusion_of(planner.node());
  options.activation = fusion.activation;

  MatMulSpecs specs = {planner.input(0), planner.input(1)};
  if (has_c) {
    specs.c = planner.input(2);
  }
  if (planner.node().fusion && planner.has_input(Fusion::residual)) {
    specs.residual = as_product(planner.input(Fusion::residual), fusion);
  }
  const TensorSpec out = add_product(planner, specs.a.dtype, matmul_shape(specs, options), fusion);
  if (element_count(out.shape) == 0) {
    planner.set_step({});
    return;
  }

  std::shared_ptr<const GemmWeights> weights;
  if (const std::optional<Tensor> b = planner.constant(1); b && suits_packing(specs.b)) {
    weights = planner.shared<GemmWeights>([&] {
      return matmul_weights(*b, has_c ? planner.constant(2) : std::nullopt, std::nullopt, options);
    });
  }

  const auto plan = std::make_shared<const MatMulPlan>(specs, out, options, std::move(weights));
  const Dims order =
      fusion.transposed_rank == 0 ? all_axes(out.rank()) : channels_last_order(out.rank());
  const auto run = [plan, has_c, order,
                    adds = specs.residual.has_value()](const Operands& operands) {
    const std::span<const View> inputs = operands.inputs;
    const std::optional<View> residual =
        adds ? std::optional(inputs[Fusion::residual].permute(order)) : std::nullopt;
    plan->run({inputs[0], inputs[1], has_c ? &inputs[2] : nullptr, adds ? &*residual : nullptr},
              operands.outputs[0].permute(order), operands.scratch);
  };
  planner.set_step(step_of(plan, run));
}

// Only a fusion can give it a bias.
void plan_matmul(NodePlanner& planner) {
  plan_product(planner, {}, planner.node().fusion && planner.has_input(2));
}

void plan_general_product(NodePlanner& planner) {
  if (planner.input(1).rank() != 2) {
    fail("B must be a matrix, got shape ", planner.input(1).shape);
  }

  const Attributes& attributes = planner.attributes();
  const MatMulOptions options = {.transpose_a = attributes.get<int64_t>("transA", 0) != 0,
                                 .transpose_b = attributes.get<int64_t>("transB", 0) != 0,
                                 .alpha = attributes.get<float>("alpha", 1),
                                 .beta = attributes.get<float>("beta", 1)};
  plan_product(planner, options, planner.has_input(2));
}

// Where an operator on codes has its inputs. `a` is always the first.
struct CodeInputs {
  static constexpr int none = 8;

  template <class T, class Find>
  GemmQuantization<T> quantization(const Find& find) const {
    return {find(a_zero_point), find(b_zero_point), find(a_scale),
            find(b_scale),      find(y_scale),      find(y_zero_point)};
  }

  int b;
  int a_zero_point;
  int b_zero_point;
  int a_scale = none;
  int b_scale = none;
  int y_scale = none;
  int y_zero_point = none;
};

void plan_product_of_codes(NodePlanner& planner, const CodeInputs& places) {
  if (!is_quantized(planner.input(0).dtype)) {
    fail("a must have type int8 or uint8, got ", planner.input(0).dtype);
  }
  std::bitset<CodeInputs::none + 1> is_given;
  const auto find_spec = [&](int index) {
    is_given[index] = index != CodeInputs::none && planner.has_input(index);
    return is_given[index] ? &planner.input(index) : nullptr;
  };
  const MatMulSpecs specs = {.a = planner.input(0),
                             .b = planner.input(places.b),
                             .quantization = places.quantization<TensorSpec>(find_spec)};
  const Dims shape = matmul_shape(specs, {});
  const TensorSpec out = planner.add_output(0, matmul_dtype(specs), shape, Layout::row_major);
  if (element_count(shape) == 0) {
    planner.set_step({});
    return;
  }

  const std::optional<Tensor> b = planner.constant(places.b);
  const std::optional<Tensor> zero_point =
      is_given[places.b_zero_point] ? planner.constant(places.b_zero_point) : std::nullopt;
  std::shared_ptr<const GemmWeights> weights;
  if (b && suits_packing(specs.b) && zero_point.has_value() == is_given[places.b_zero_point]) {
    weights = planner.shared<GemmWeights>([&] { return matmul_weights(*b, {}, zero_point, {}); });
  }

  const auto plan =
      std::make_shared<const MatMulPlan>(specs, out, MatMulOptions(), std::move(weights));
  planner.set_step(step_of(plan, [plan, places, is_given](const Operands& operands) {
    const auto find = [&](int index) {
      return is_given[index] ? &operands.inputs[index] : nullptr;
    };
    plan->run({.a = operands.inputs[0],
               .b = operands.inputs[places.b],
               .quantization = places.quantization<View>(find)},
              operands.outputs[0], operands.scratch);
  }));
}

void plan_matmul_integer(NodePlanner& planner) {
  plan_product_of_codes(planner, {.b = 1, .a_zero_point = 2, .b_zero_point = 3});
}

constexpr CodeInputs q_linear_inputs = {.b = 3,
                                        .a_zero_point = 2,
                                        .b_zero_point = 5,
                                        .a_scale = 1,
                                        .b_scale = 4,
                                        .y_scale = 6,
                                        .y_zero_point = 7};

void plan_q_linear_matmul(NodePlanner& planner) {
  for (int index = 0; index <= q_linear_inputs.y_zero_point; ++index) {
    planner.input(index);  // None is optional.
  }
  plan_product_of_codes(planner, q_linear_inputs);
}

}  // namespace

std::span<const Operator> matmul_operators() {
  static constexpr Operator operators[] = {
      {"Gemm", plan_general_product, "alpha beta transA transB"},
      {"MatMul", plan_matmul},
      {.type = "MatMulInteger", .plan = plan_matmul_integer, .result = always<DType::int32>},
      {.type = "QLinearMatMul",
       .plan = plan_q_linear_matmul,
       .result = like_input<q_linear_inputs.y_zero_point>}};
  return operators;
}

}  // namespace stridewise::graph
