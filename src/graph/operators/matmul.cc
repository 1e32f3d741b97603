#include <memory>
#include <utility>

#include "graph/operator.h"
#include "ops/matmul/plan.h"

namespace stridewise::graph {
namespace {

void plan_product(NodePlanner& planner, const MatMulOptions& options, bool has_c) {
  MatMulSpecs specs = {planner.input(0), planner.input(1)};
  if (has_c) {
    specs.c = planner.input(2);
  }
  const TensorSpec out =
      planner.add_output(0, specs.a.dtype, matmul_shape(specs, options), Layout::row_major);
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
  const auto run = [plan, has_c](const Operands& operands) {
    plan->run(operands.inputs[0], operands.inputs[1], has_c ? &operands.inputs[2] : nullptr,
              operands.outputs[0], operands.scratch);
  };
  planner.set_step(
      {.run = run, .scratch_bytes = plan->scratch_bytes(), .operations = plan->operations()});
}

void plan_matmul(NodePlanner& planner) {
  plan_product(planner, {}, false);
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
  static constexpr Operator operators[] = {{"Gemm", plan_gemm}, {"MatMul", plan_matmul}};
  return operators;
}

}  // namespace stridewise::graph
