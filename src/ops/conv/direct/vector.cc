#include "ops/conv/direct/vector.h"

#include "ops/gemm/vector.h"

namespace stridewise {
namespace {

std::optional<GemmProblem> as_product(const ConvProblem& problem) {
  const Axis& axis = problem.axes[0].axis;
  if (problem.axes.size() > 1 || axis.size != 1 || axis.kernel > 1 || axis.is_padded() ||
      problem.groups > 1 || problem.shuffle.factor > 1 || problem.epilogue.activates_first ||
      problem.input_dtype != DType::float32 || problem.output_dtype() != DType::float32) {
    return std::nullopt;
  }
  const OperandStrides& strides = problem.channel_strides;
  return GemmProblem{.batch = {},
                     .rows = 1,
                     .depth = problem.channels,
                     .columns = problem.filters,
                     .a = {.column = strides.input},
                     .b = {.row = problem.filters, .column = 1},
                     .out = {.column = strides.output},
                     .residual = problem.has_residual()
                                     ? std::optional(MatrixLayout{.column = strides.residual})
                                     : std::nullopt,
                     .activation = problem.epilogue.activation,
                     .machine = problem.machine};
}

class OnePixelPlan final : public ConvPlan {
 public:
  explicit OnePixelPlan(std::unique_ptr<GemmPlan> product) : product_(std::move(product)) {}

  std::string_view name() const override { return direct_vector.name; }
  int64_t scratch_bytes() const override { return product_->scratch_bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    product_->run({operands.x, nullptr, operands.out, operands.residual}, scratch);
  }

 private:
  std::unique_ptr<GemmPlan> product_;
};

std::optional<double> one_pixel_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  const std::optional<GemmProblem> product = as_product(problem);
  return product ? vector_gemm.cost(*product, nullptr) : std::nullopt;
}

std::unique_ptr<ConvPlan> one_pixel_plan(const ConvProblem& problem, const ConvWeights& weights,
                                         int threads) {
  return std::make_unique<OnePixelPlan>(plan_vector_product(
      *as_product(problem),
      weights.packed<PackedWeights>(vector_product_format(problem.filters, problem.machine)),
      threads));
}

}  // namespace

const ConvAlgorithm direct_vector = {"direct/vector", one_pixel_cost, one_pixel_plan};

}  // namespace stridewise
