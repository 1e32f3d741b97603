// Gemm and MatMul, with whatever the passes fused into them.

#include <algorithm>
#include <memory>
#include <utility>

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

void plan_product(NodePlanner& planner, MatMulOptions options, bool has_c) {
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

  std::shared_ptr<const MatMulWeights> weights;
  if (const std::optional<Tensor> b = planner.constant(1); b && MatMulWeights::suits(specs.b)) {
    weights = planner.shared<MatMulWeights>([&] {
      return std::make_shared<MatMulWeights>(*b, has_c ? planner.constant(2) : std::nullopt,
                                             options);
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
  planner.set_step({.run = run,
                    .scratch_bytes = plan->scratch_bytes(),
                    .algorithm = std::string(plan->name()),
                    .operations = plan->operations(),
                    .reason = [plan] { return plan->reason(); }});
}

// Only a fusion can give it a bias.
void plan_matmul(NodePlanner& planner) {
  plan_product(planner, {}, planner.node().fusion && planner.has_input(2));
}

void plan_gemm(NodePlanner& planner) {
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

}  // namespace

std::span<const Operator> matmul_operators() {
  static constexpr Operator operators[] = {{"Gemm", plan_gemm, "alpha beta transA transB"},
                                           {"MatMul", plan_matmul}};
  return operators;
}

}  // namespace stridewise::graph
