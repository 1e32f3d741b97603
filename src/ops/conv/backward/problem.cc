#include "ops/conv/backward/problem.h"

#include <array>
#include <cmath>

#include "ops/conv/backward/depthwise.h"
#include "ops/conv/backward/direct.h"
#include "ops/conv/backward/joined.h"
#include "ops/conv/backward/winograd.h"

namespace stridewise {

ConvProblem GradientProblem::gradients() const {
  ConvProblem result = windows;
  for (PixelAxis& along : result.axes) {
    along.axis = {.size = along.outputs};
    along.strides.input = along.strides.output;
  }
  result.channels = windows.filters;
  result.channel_strides.input = windows.channel_strides.output;
  result.fill = Scalar::from_code(windows.input_dtype, 0);
  return result;
}

Dims GradientProblem::pixels() const {
  Dims outputs;
  for (const PixelAxis& along : windows.axes) {
    outputs.push_back(along.outputs);
  }
  return outputs;
}

std::span<const GradientAlgorithm* const> gradient_algorithms() {
  static constexpr std::array algorithms = {&direct_gradient, &depthwise_gradient,
                                            &winograd_gradient, &joined_gradient};
  return algorithms;
}

const GradientAlgorithm& choose_gradient(const GradientProblem& problem) {
  const auto cycles = [&](const GradientAlgorithm* algorithm) {
    return algorithm->cost(problem).value_or(HUGE_VAL);
  };
  return **std::ranges::min_element(gradient_algorithms(), {}, cycles);
}

std::unique_ptr<GradientPlan> plan_gradient(const GradientProblem& problem) {
  const GradientAlgorithm& algorithm = choose_gradient(problem);
  return algorithm.plan(problem,
                        problem.windows.machine.threads_for_cycles(*algorithm.cost(problem)));
}

}  // namespace stridewise
