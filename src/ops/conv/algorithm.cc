#include "ops/conv/algorithm.h"

#include <array>

#include "core/fail.h"
#include "ops/conv/direct.h"
#include "ops/conv/integer_direct.h"
#include "ops/conv/integer_winograd.h"
#include "ops/conv/plain.h"
#include "runtime/parallel.h"

namespace stridewise {

std::span<const ConvAlgorithm* const> conv_algorithms() {
  static constexpr std::array algorithms = {
      &direct_across_filters, &direct_across_pixels, &direct_across_channels, &plain_float64,
      &integer_filters_dot,   &integer_pixels_dot,   &integer_channels_dot,   &integer_winograd_dot,
      &integer_filters,       &integer_pixels,       &integer_channels,       &integer_winograd};
  return algorithms;
}

std::unique_ptr<ConvPlan> plan_conv(const ConvProblem& problem, const ConvWeights& weights,
                                    const ConvAlgorithm* forced) {
  constexpr double cycles_per_nanosecond = 3;

  const ConvAlgorithm* best = nullptr;
  double lowest = 0;
  for (const ConvAlgorithm* algorithm :
       forced != nullptr ? std::span(&forced, 1) : conv_algorithms()) {
    const std::optional<double> cost = algorithm->cost(problem, weights);
    if (cost && (best == nullptr || *cost < lowest)) {
      best = algorithm;
      lowest = *cost;
    }
  }
  if (best == nullptr) {
    fail("no algorithm applies");
  }
  return best->plan(problem, weights, threads_for(lowest / cycles_per_nanosecond));
}

}  // namespace stridewise
