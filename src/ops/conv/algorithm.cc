#include "ops/conv/algorithm.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/check.h"
#include "core/fail.h"
#include "ops/conv/depthwise/integer_stencil.h"
#include "ops/conv/depthwise/sliding.h"
#include "ops/conv/depthwise/stencil.h"
#include "ops/conv/direct/bfloat16.h"
#include "ops/conv/direct/float.h"
#include "ops/conv/direct/float64.h"
#include "ops/conv/direct/integer.h"
#include "ops/conv/direct/rounded.h"
#include "ops/conv/direct/rounded_planes.h"
#include "ops/conv/direct/vector.h"
#include "ops/conv/trimmed.h"
#include "ops/conv/winograd/float.h"
#include "ops/conv/winograd/integer.h"
#include "ops/conv/winograd/rounded.h"

namespace stridewise {
namespace {

// Less than it takes to weigh the other algorithms.
bool is_negligible(double cycles, const Machine& machine) {
  return cycles < 6000 * machine.rates.multiply_add;
}

std::span<const ConvAlgorithm* const> candidates_for(const ConvProblem& problem) {
  static constexpr std::array taking_gates = {&direct_across_filters, &rounded_tiles, &rounded_dot};
  return problem.is_gated ? taking_gates : conv_algorithms();
}

ConvChoice cheapest_of(std::span<const ConvAlgorithm* const> algorithms, const ConvProblem& problem,
                       const ConvWeights& weights, bool hears_objections) {
  ConvChoice best = {nullptr, std::numeric_limits<double>::infinity()};
  for (const ConvAlgorithm* algorithm : algorithms) {
    if (algorithm->least_cycles != nullptr && algorithm->least_cycles(problem) >= best.cycles) {
      continue;
    }
    const std::optional<double> cost = algorithm->cost(problem, weights);
    if (cost && *cost < best.cycles && (!hears_objections || algorithm->suits(problem, weights))) {
      best = {algorithm, *cost};
    }
    if (is_negligible(best.cycles, problem.machine)) {
      break;
    }
  }
  if (best.algorithm == nullptr) {
    fail("no algorithm applies");
  }
  return best;
}

}  // namespace

std::span<const ConvAlgorithm* const> conv_algorithms() {
  static constexpr std::array algorithms = {
      // 16-bit and 32-bit floats. A tiny layer takes the first that applies, and where stencils or
      // sliding windows do, they make the next ones needless.
      &direct_vector, &stencil_across_channels, &stencil_across_pixels, &sliding_across_channels,
      &sliding_across_pixels, &direct_across_filters, &direct_across_pixels, &rounded_tiles,
      &rounded_dot, &rounded_planes, &rounded_winograd, &winograd, &bfloat16_dot,
      &bfloat16_widening,
      // Integers.
      &integer_stencil_dot, &integer_filters_tiles, &integer_filters_dot, &integer_pixels_dot,
      &integer_channels_dot, &integer_winograd_dot, &integer_filters_small, &integer_filters_short,
      &integer_filters, &integer_pixels, &integer_channels, &integer_winograd,
      // The rest.
      &float64_across_filters, &float64_across_pixels, &float64_across_channels, &trimmed};
  return algorithms;
}

ConvChoice choose_conv(const ConvProblem& problem, const ConvWeights& weights,
                       const ConvAlgorithm* forced) {
  return cheapest_of(forced != nullptr ? std::span(&forced, 1) : candidates_for(problem), problem,
                     weights, /*hears_objections=*/true);
}

ConvChoice foresee_conv(const ConvProblem& problem, const ConvWeights& weights) {
  return cheapest_of(candidates_for(problem), problem, weights, /*hears_objections=*/false);
}

std::vector<ConvChoice> rank_conv(const ConvProblem& problem, const ConvWeights& weights) {
  std::vector<ConvChoice> ranking;
  for (const ConvAlgorithm* algorithm : candidates_for(problem)) {
    const std::optional<double> cost = algorithm->cost(problem, weights);
    if (cost && algorithm->suits(problem, weights)) {
      const auto place = std::ranges::upper_bound(ranking, *cost, {}, &ConvChoice::cycles);
      ranking.insert(place, {algorithm, *cost});
    }
  }
  return ranking;
}

std::string justify_conv(const ConvProblem& problem, const ConvWeights& weights) {
  const ConvChoice choice = choose_conv(problem, weights);
  const std::vector<ConvChoice> ranking = rank_conv(problem, weights);
  if (is_negligible(choice.cycles, problem.machine) && ranking.size() > 1) {
    return "the work is too small for the choice to matter";
  }
  for (const ConvAlgorithm* algorithm : candidates_for(problem)) {
    const std::optional<double> cost = algorithm->cost(problem, weights);
    if (cost && *cost < choice.cycles && !algorithm->suits(problem, weights)) {
      return concatenate(algorithm->name, " would be quicker, but ",
                         algorithm->objection(problem, weights));
    }
  }
  if (ranking.size() == 1) {
    return "no other applies";
  }

  const auto percent = std::llround(100 * (ranking[1].cycles / choice.cycles - 1));
  return concatenate("the cheapest of ", ranking.size(), "; ", ranking[1].algorithm->name,
                     " would take ", percent, "% longer");
}

std::unique_ptr<ConvPlan> plan_conv(const ConvProblem& problem, const ConvWeights& weights,
                                    const ConvAlgorithm* forced) {
  return plan_choice(problem, weights, choose_conv(problem, weights, forced));
}

std::unique_ptr<ConvPlan> plan_choice(const ConvProblem& problem, const ConvWeights& weights,
                                      const ConvChoice& choice) {
  STRIDEWISE_DCHECK(weights.w().shape()[0] == problem.groups * problem.filters);
  STRIDEWISE_DCHECK(weights.w().size() ==
                    weights.w().shape()[0] * problem.channels * problem.taps());
  const auto [algorithm, cycles] = choice;

  // Between a network's layers the threads are awake, and each has a part of the input in its
  // cache. One thread alone would have to fetch those, and the others to fetch its output.
  const double worth = is_in_network(weights.use()) ? 4 * cycles : cycles;
  auto plan = algorithm->plan(problem, weights, problem.machine.threads_for_cycles(worth));
  plan->estimated_cycles = cycles;
  return plan;
}

}  // namespace stridewise
