// The matrix products, with whatever the passes fused into them.

#include <memory>
#include <utility>

#include "core/dtype.h"
#include "graph/ir/fusion.h"
#include "graph/operators/composed.h"
#include "ops/matmul/determinant.h"
#include "ops/matmul/einsum.h"
#include "ops/matmul/plan.h"

namespace stridewise::graph {
namespace {

// `inputs` are the node's, in the order in which the plan takes them.
void set_product(NodePlanner& planner, MatMulSpecs specs, const MatMulOptions& options,
                 std::shared_ptr<const GemmWeights> weights, std::vector<int> inputs) {
  const TensorSpec out = planner.add_output(0, matmul_shape(specs, options), Layout::row_major);
  if (element_count(out.shape) == 0) {
    return;
  }

  specs.a.dtype = planner.input(0).dtype;  // It may have been rounded.
  const auto plan = std::make_shared<const MatMulPlan>(specs, out, options, std::move(weights));
  if (!plan->reads_b()) {
    inputs[1] = inputs[0];
  }
  planner.set_step({.work = plan,
                    .inputs = std::move(inputs),
                    .algorithm = std::string(plan->name()),
                    .operations = plan->operations(),
                    .reason = [plan] { return std::string(plan->reason()); }});
}

void plan_product(NodePlanner& planner, MatMulOptions options) {
  if (is_quantized(planner.input(0).dtype)) {
    fail("a has type ", planner.input(0).dtype, ", which takes ",
         schema_of(Op::MatMulInteger).name);
  }
  options.activation = fused_activation(planner.node());
  options.precision = planner.model_options().precision;
  MatMulSpecs specs = {planner.input(0), planner.input(1), planner.optional_input(2)};
  specs.a.dtype = planner.input_type(0);
  const Dims shape = matmul_shape(specs, options);

  std::shared_ptr<const GemmWeights> weights;
  if (const std::optional<WeightTensor> b = planner.weights(1); b && suits_packing(specs.b)) {
    weights = planner.shared<GemmWeights>(
        [&] { return matmul_weights(*b, planner.constant(2), std::nullopt, options); });
  }

  specs.residual = planner.optional_input(planner.port(Role::residual));
  if (specs.residual && specs.residual->shape != shape) {
    return planner.decline(broadcasting_residual(specs.residual->shape, shape));
  }
  const bool has_epilogue = specs.residual || options.activation != Activation();
  if (has_epilogue && !takes_epilogue(specs, options, weights.get())) {
    return planner.decline({specs.residual ? fusion_names::residual : fusion_names::activation,
                            "the product has an alpha, or a C that is no constant bias"});
  }
  if (may_round_product(specs, options, weights.get())) {
    planner.offer_rounding();
  }
  set_product(planner, specs, options, std::move(weights), {0, 1, 2, planner.port(Role::residual)});
}

MatMulOptions read_matmul(AttributeReader& /*attributes*/) {
  return {};
}

MatMulOptions read_gemm(AttributeReader& attributes) {
  return {.transpose_a = attributes.flag("transA"),
          .transpose_b = attributes.flag("transB"),
          .alpha = attributes.get<float>("alpha", 1),
          .beta = attributes.get<float>("beta", 1)};
}

void plan_general_product(NodePlanner& planner, const MatMulOptions& options) {
  if (planner.input(1).rank() != 2) {
    fail("B must be a matrix, got shape ", planner.input(1).shape);
  }
  plan_product(planner, options);
}

// Why an integer product cannot scale its sums, or add its residual, as it stores them.
std::optional<Declined> unfit_for_floats(const NodePlanner& planner, const Dims& shape) {
  for (const Role role : {Role::scale, Role::bias}) {
    const std::optional<TensorSpec> list = planner.optional_input(planner.port(role));
    const bool is_a_row = !list || element_count(list->shape) == 1 ||
                          (planner.input(1).rank() > 1 && list->shape.back() == shape.back() &&
                           element_count(list->shape) == shape.back());
    if (!is_a_row || (list && list->rank() > shape.size())) {
      return Declined{fusion_names::product_scale, "it needs one number, or one for each column"};
    }
  }

  const std::optional<TensorSpec> residual = planner.optional_input(planner.port(Role::residual));
  if (residual && residual->shape != shape) {
    return broadcasting_residual(residual->shape, shape);
  }
  if (residual && (planner.input(1).rank() < 2 || residual->strides.back() != 1)) {
    return Declined{fusion_names::residual, "its rows are not contiguous"};
  }
  return std::nullopt;
}

// `ports` are those of `b` and of `GemmQuantization`'s members, with -1 for one that the operator
// lacks.
void plan_integer_product(NodePlanner& planner, MatMulOptions options,
                          const std::array<int, 9>& ports) {
  const auto [b, a_zero_point, b_zero_point, a_scale, b_scale, y_scale, y_zero_point, sum_scale,
              sum_bias] = ports;
  if (!is_quantized(planner.input(0).dtype)) {
    fail("a must have type int8 or uint8, got ", planner.input(0).dtype);
  }
  const auto spec = [&](int index) {
    return planner.has_input(index) ? &planner.input(index) : nullptr;
  };
  MatMulSpecs specs = {.a = planner.input(0),
                       .b = planner.input(b),
                       .quantization = {spec(a_zero_point), spec(b_zero_point), spec(a_scale),
                                        spec(b_scale), spec(y_scale), spec(y_zero_point)}};
  if (const auto declined = unfit_for_floats(planner, matmul_shape(specs, options))) {
    return planner.decline(*declined);
  }
  options.activation = fused_activation(planner.node());
  specs.residual = planner.optional_input(planner.port(Role::residual));
  specs.quantization.sum_scale = spec(sum_scale);
  specs.quantization.sum_bias = spec(sum_bias);

  const std::optional<WeightTensor> matrix = planner.weights(b);
  const std::optional<Tensor> zero_point = planner.constant(b_zero_point);
  std::shared_ptr<const GemmWeights> weights;
  if (matrix && suits_packing(specs.b) &&
      zero_point.has_value() == planner.has_input(b_zero_point)) {
    weights = planner.shared<GemmWeights>(
        [&] { return matmul_weights(*matrix, {}, zero_point, options); });
  }

  std::vector<int> inputs = {0, b, planner.port(Role::residual)};
  inputs.insert(inputs.end(), ports.begin() + 1, ports.end());
  set_product(planner, specs, options, std::move(weights), std::move(inputs));
}

void plan_matmul_integer(NodePlanner& planner, const MatMulOptions& options) {
  plan_integer_product(
      planner, options,
      {1, 2, 3, -1, -1, -1, -1, planner.port(Role::scale), planner.port(Role::bias)});
}

void plan_q_linear_matmul(NodePlanner& planner) {
  plan_integer_product(planner, {}, {3, 2, 5, 1, 4, 6, 7, -1, -1});
}

DType sums_or_floats(const Inference& node, int /*output*/) {
  return input_of(node.node(), Role::scale) != no_value ? DType::float32 : DType::int32;
}

// [..., rows, depth] times [..., depth, columns], where a vector has neither rows nor columns.
PartialShape product_shape(const Inference& node, Dims a) {
  const auto* options = std::any_cast<MatMulOptions>(&node.node().options);
  const PartialShape b = node.input(schema_of(node.node().op).inputs.find(Role::weights)).shape;
  if (!b || a.empty() || b->empty()) {
    return std::nullopt;
  }

  const auto batch = [](const Dims& operand) {
    return Dims(operand.begin(), operand.end() - std::min(operand.size(), 2));
  };
  Dims shape = broadcast_partial(batch(a), batch(*b));
  if (a.size() > 1) {
    shape.push_back(a[a.size() - (options != nullptr && options->transpose_a ? 1 : 2)]);
  }
  if (b->size() > 1) {
    shape.push_back((*b)[b->size() - (options != nullptr && options->transpose_b ? 2 : 1)]);
  }
  return shape;
}

Equation read_equation(AttributeReader& attributes) {
  return Equation::parse(attributes.require<std::string>("equation"));
}

Placeholder compose_einsum(NodeComposer& node, const Equation& equation) {
  std::vector<Placeholder> operands;
  operands.reserve(node.planner.input_count());
  for (int index = 0; index < node.planner.input_count(); ++index) {
    operands.push_back(node.input(index));
  }
  return einsum(node, equation, operands);
}

PartialShape einsum_shape(const Inference& node, int /*output*/) {
  const std::string& result = node.options<Equation>().result;
  const bool has_rank = result.find('.') == std::string::npos && result.size() <= max_rank;
  return has_rank ? PartialShape(unknown_sizes(static_cast<int>(result.size()))) : std::nullopt;
}

Placeholder compose_determinants(NodeComposer& node) {
  return determinants(node, node.input(0));
}

constexpr InputPort right_operand = {"b", Role::weights};
constexpr InputPort addend = InputPort("c", Role::bias).optional();
constexpr InputPort product_residual = InputPort("residual", Role::residual).fused();

constexpr Operator matmul_rows[] = {
    {Op::Det, "Det", {"x"}, composed<compose_determinants>(), any_shape},
    {Op::Einsum,
     "Einsum",
     {InputPort("x").variadic()},
     composed<compose_einsum, read_equation>(),
     einsum_shape},
    {Op::Gemm,
     "Gemm",
     {"a", right_operand, addend, product_residual},
     planned<plan_general_product, read_gemm>(),
     from_first<product_shape>},
    {Op::MatMul,
     "MatMul",
     {"a", right_operand, addend.fused(), product_residual},
     planned<plan_product, read_matmul>(),
     from_first<product_shape>},
    {Op::MatMulInteger,
     "MatMulInteger",
     {"a", right_operand, optional("a_zero_point"), optional("b_zero_point"),
      InputPort("scale", Role::scale).fused(), addend.fused(), product_residual},
     planned<plan_matmul_integer, read_matmul>(),
     from_first<product_shape>,
     sums_or_floats},
    {Op::QLinearMatMul,
     "QLinearMatMul",
     {"a", "a_scale", "a_zero_point", right_operand, "b_scale", "b_zero_point", "y_scale",
      "y_zero_point"},
     planned<plan_q_linear_matmul>(),
     from_first<product_shape>,
     type_of<7>},
};

}  // namespace

std::span<const Operator> matmul_operators() {
  return matmul_rows;
}

}  // namespace stridewise::graph
