// The ways to compute a convolution, and the choice among them.
//
// To add one, write its cost and its plan in a file of its own and list it in algorithm.cc. The
// tests then force it on every problem that it accepts.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "ops/conv/problem.h"
#include "ops/conv/weights.h"

namespace stridewise {

/// Everything decided and nothing computed. Many threads may run one plan, each with its scratch.
class ConvPlan {
 public:
  virtual ~ConvPlan() = default;

  virtual int64_t scratch_bytes() const = 0;

  /// `x` and `out` address element (0, 0, ...), and `scratch` starts a cache line.
  virtual void run(const std::byte* x, std::byte* out, std::byte* scratch) const = 0;
};

struct ConvAlgorithm {
  std::string_view name;

  /// Roughly how many cycles one core would take, or nothing if the algorithm does not apply.
  std::optional<double> (*cost)(const ConvProblem& problem);

  /// The results' bits do not depend on `threads`.
  std::unique_ptr<ConvPlan> (*plan)(const ConvProblem& problem, const ConvWeights& weights,
                                    int threads);
};

std::span<const ConvAlgorithm* const> conv_algorithms();

/// The cheapest. The thread count has no say, since two algorithms may round differently.
const ConvAlgorithm& choose_conv_algorithm(const ConvProblem& problem);

}  // namespace stridewise
