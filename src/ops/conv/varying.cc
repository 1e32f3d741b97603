#include "ops/conv/varying.h"

#include <vector>

#include "ops/conv/layer.h"
#include "ops/conv/transposed/layer.h"
#include "runtime/memory.h"

namespace stridewise {
namespace {

// Finite, and as large as a byte can be, so that no choice counts on small codes.
View ordinary_weights(const TensorSpec& spec) {
  return Tensor::full({}, 127, spec.dtype).broadcast_to(spec.shape);
}

template <class Layer, class Options>
Computation plan_varying_layer(const VaryingSpecs& given, const Options& options) {
  const ConvSpecs specs = {given.x, given.out};
  const auto no_bias = std::optional<View>();

  std::vector<ConvChoice> choices;
  const auto choose = [&](size_t part, const ConvProblem& problem, const ConvWeights& weights) {
    choices.resize(part + 1);
    choices[part] = foresee_conv(problem, weights);
    return std::unique_ptr<ConvPlan>(std::make_unique<EmptyPlan>());
  };
  Layer(ordinary_weights(given.w), no_bias, options, WeightUse::single).plan(specs, choose);

  return [=](const Operands& operands) {
    const auto follow = [&](size_t part, const ConvProblem& problem, const ConvWeights& weights) {
      const ConvChoice& choice = choices[part];
      return choice.algorithm->suits(problem, weights) ? plan_choice(problem, weights, choice)
                                                       : plan_conv(problem, weights);
    };
    const std::span<const View> inputs = operands.inputs;
    const Layer layer(inputs[1], inputs.size() > 2 ? inputs[2] : no_bias, options,
                      WeightUse::single);
    const std::shared_ptr<const ConvPlan> plan = layer.plan(specs, follow);
    plan->run(ConvOperands::of(inputs[0], operands.outputs[0]),
              Buffer(plan->scratch_bytes()).data());
  };
}

}  // namespace

Computation plan_varying(const VaryingSpecs& specs, const ConvOptions& options) {
  return plan_varying_layer<ConvLayer>(specs, options);
}

Computation plan_varying(const VaryingSpecs& specs, const ConvTransposeOptions& options) {
  return plan_varying_layer<TransposedConvLayer>(specs, options);
}

}  // namespace stridewise
