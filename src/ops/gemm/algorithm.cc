#include "ops/gemm/algorithm.h"

#include <array>
#include <limits>

#include "core/check.h"
#include "core/fail.h"

namespace stridewise {

std::span<const GemmAlgorithm* const> gemm_algorithms() {
  static constexpr std::array algorithms = {&blocked_gemm,      &bfloat16_gemm, &rounded_gemm,
                                            &vector_gemm,       &dot_gemm,      &tiny_gemm,
                                            &wide_integer_gemm, &byte_gemm,     &short_sums_gemm,
                                            &byte_tile_gemm,    &float64_gemm,  &plain_gemm};
  return algorithms;
}

GemmChoice plan_gemm(const GemmProblem& problem, const GemmWeights* weights) {
  STRIDEWISE_DCHECK(problem.matrices() > 0 && problem.rows > 0 && problem.columns > 0);
  STRIDEWISE_DCHECK(weights == nullptr ||
                    weights->b.shape() == Dims{problem.depth, problem.columns});
  static constexpr std::array rounding = {&rounded_gemm};
  const GemmAlgorithm* best = nullptr;
  double lowest = std::numeric_limits<double>::infinity();
  for (const GemmAlgorithm* algorithm :
       problem.has_rounded_tensor() ? rounding : gemm_algorithms()) {
    if (const std::optional<double> cost = algorithm->cost(problem, weights);
        cost && *cost < lowest) {
      best = algorithm;
      lowest = *cost;
    }
  }
  if (best == nullptr) {
    fail("no algorithm applies");
  }
  return {best, best->plan(problem, weights, problem.machine.threads_for_cycles(lowest))};
}

}  // namespace stridewise
