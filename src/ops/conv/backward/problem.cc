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

GradientChoice choose_gradient(const GradientProblem& problem) {
  GradientChoice best = {nullptr, HUGE_VAL};
  for (const GradientAlgorithm* algorithm : gradient_algorithms()) {
    if (const double cycles = algorithm->cost(problem).value_or(HUGE_VAL); cycles < best.cycles) {
      best = {algorithm, cycles};
    }
  }
  return best;
}

std::unique_ptr<GradientPlan> plan_gradient(const GradientProblem& problem) {
  const auto [algorithm, cycles] = choose_gradient(problem);
  return algorithm->plan(problem, problem.windows.machine.threads_for_cycles(cycles));
}

}  // namespace stridewise
