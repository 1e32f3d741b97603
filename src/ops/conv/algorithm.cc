#include "ops/conv/algorithm.h"

#include <array>
#include <limits>

#include "ops/conv/direct.h"

namespace stridewise {

std::span<const ConvAlgorithm* const> conv_algorithms() {
  static constexpr std::array algorithms = {&direct_across_filters, &direct_across_pixels,
                                            &direct_across_channels};
  return algorithms;
}

const ConvAlgorithm& choose_conv_algorithm(const ConvProblem& problem) {
  // The first applies to every problem.
  const ConvAlgorithm* best = conv_algorithms().front();
  double lowest = std::numeric_limits<double>::infinity();
  for (const ConvAlgorithm* algorithm : conv_algorithms()) {
    const std::optional<double> cost = algorithm->cost(problem);
    if (cost && *cost < lowest) {
      best = algorithm;
      lowest = *cost;
    }
  }
  return *best;
}

}  // namespace stridewise
