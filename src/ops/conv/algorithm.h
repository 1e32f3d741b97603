// The ways to compute a convolution, and the choice among them.
//
// To add one, write its cost and its plan in a file of its own and list it in algorithm.cc. The
// tests then force it on every problem that it accepts.

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/conv/plan.h"
#include "ops/conv/problem.h"
#include "ops/conv/weights.h"

namespace stridewise {

struct ConvAlgorithm {
  std::string_view name;

  /// Roughly how many cycles one core would take, or nothing if the algorithm does not apply.
  std::optional<double> (*cost)(const ConvProblem& problem, const ConvWeights& weights);

  /// The results' bits do not depend on `threads`.
  std::unique_ptr<ConvPlan> (*plan)(const ConvProblem& problem, const ConvWeights& weights,
                                    int threads);

  /// Why the weights' values rule the algorithm out, or empty. It may read them all, so it is asked
  /// only once the cost has made the algorithm a contender.
  std::string_view (*objection)(const ConvProblem& problem, const ConvWeights& weights) = nullptr;

  /// A bound on the cost that is far quicker to find.
  double (*least_cycles)(const ConvProblem& problem) = nullptr;

  bool suits(const ConvProblem& problem, const ConvWeights& weights) const {
    return objection == nullptr || objection(problem, weights).empty();
  }
};

std::span<const ConvAlgorithm* const> conv_algorithms();

struct ConvChoice {
  const ConvAlgorithm* algorithm;
  double cycles;
};

/// The cheapest algorithm, or the one that a test forces. The thread count has no say in the
/// choice, since two algorithms may round differently.
ConvChoice choose_conv(const ConvProblem& problem, const ConvWeights& weights,
                       const ConvAlgorithm* forced = nullptr);

/// The cheapest if no objection is raised. It reads no floating-point weights.
ConvChoice foresee_conv(const ConvProblem& problem, const ConvWeights& weights);

/// Every algorithm that applies, cheapest first.
std::vector<ConvChoice> rank_conv(const ConvProblem& problem, const ConvWeights& weights);

/// Why `choose_conv` chooses as it does, in words.
std::string justify_conv(const ConvProblem& problem, const ConvWeights& weights);

std::unique_ptr<ConvPlan> plan_choice(const ConvProblem& problem, const ConvWeights& weights,
                                      const ConvChoice& choice);

/// Chooses and plans.
std::unique_ptr<ConvPlan> plan_conv(const ConvProblem& problem, const ConvWeights& weights,
                                    const ConvAlgorithm* forced = nullptr);

}  // namespace stridewise
