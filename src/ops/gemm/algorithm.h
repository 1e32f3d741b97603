// The ways to compute a batch of products, and the choice among them. The tests force each on every
// problem that it accepts.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "ops/gemm/problem.h"
#include "ops/gemm/weights.h"

namespace stridewise {

class GemmPlan {
 public:
  virtual ~GemmPlan() = default;

  virtual int64_t scratch_bytes() const = 0;

  /// Allocates nothing. `scratch` starts a cache line.
  virtual void run(const GemmOperands& operands, std::byte* scratch) const = 0;
};

/// `weights` is null unless `b` is constant, and outlives a plan.
struct GemmAlgorithm {
  std::string_view name;
  std::string_view merit;  ///< Why it is chosen, when it is.

  /// Roughly how many cycles one core would take, or nothing if the algorithm does not apply.
  std::optional<double> (*cost)(const GemmProblem& problem, const GemmWeights* weights);

  /// The results' bits do not depend on `threads`.
  std::unique_ptr<GemmPlan> (*plan)(const GemmProblem& problem, const GemmWeights* weights,
                                    int threads);
};

/// Register tiles of rows by panels of columns, as in a direct convolution.
extern const GemmAlgorithm blocked_gemm;

/// The same on `vdpbf16ps`, for which operands of bfloat16 are never widened.
extern const GemmAlgorithm bfloat16_gemm;
extern const GemmAlgorithm rounded_gemm;

/// One row, as a weighted sum of `b`'s rows.
extern const GemmAlgorithm vector_gemm;

/// Few rows or few columns, with vectors along the depth.
extern const GemmAlgorithm dot_gemm;

/// Many small matrices, one to each lane.
extern const GemmAlgorithm tiny_gemm;

/// 8-bit integers, widened to int16 or multiplied as they are. Both are exact.
extern const GemmAlgorithm wide_integer_gemm;
extern const GemmAlgorithm byte_gemm;
extern const GemmAlgorithm short_sums_gemm;
extern const GemmAlgorithm byte_tile_gemm;

/// Register tiles of float64.
extern const GemmAlgorithm float64_gemm;

/// Integers of 32 and 64 bits, and products whose depth is 0.
extern const GemmAlgorithm plain_gemm;

std::span<const GemmAlgorithm* const> gemm_algorithms();

struct GemmChoice {
  const GemmAlgorithm* algorithm;
  std::shared_ptr<const GemmPlan> plan;
};

/// Plans the cheapest algorithm.
GemmChoice plan_gemm(const GemmProblem& problem, const GemmWeights* weights);

}  // namespace stridewise
