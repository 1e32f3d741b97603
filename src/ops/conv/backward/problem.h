// The gradient of a convolution's weights, as its algorithms see it:
//
//     dw[filter][channel][tap] = sum over pixels of dy[filter][pixel] * x[channel][pixel's tap]
//
// That is the forward product with the roles exchanged. Channels and taps are its lines, pixels are
// its depth, and `dy` stands where the weights did. So the forward pass's gather and its two tables
// of offsets serve as they are, and the input is never unrolled.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "ops/conv/problem.h"

namespace stridewise {

struct GradientProblem {
  /// No tensor is empty, but for `x`'s spatial axes. Of `options`, only what the geometry does not
  /// cover is read.
  GradientProblem(const ConvGeometry& geometry, const TensorSpec& x, const TensorSpec& dy,
                  const TensorSpec& dw_spec, const ConvOptions& options)
      : windows(geometry, {x, dy}, x.dtype, options), dw(dw_spec) {}

  /// `dy` as the input of a pointwise layer, which is how it is gathered.
  ConvProblem gradients() const;

  /// The outputs along each pixel axis.
  Dims pixels() const;

  DType sum_dtype() const { return windows.sums_in_float32() ? DType::float32 : DType::float64; }

  ConvProblem windows;  ///< The forward pass, whose output lies as `dy` does.
  TensorSpec dw;
};

struct GradientOperands {
  const std::byte* x;
  const std::byte* dy;
  MutableView dw;

  /// If it is wanted. The sums of `dy` cost little while that is in the cache.
  std::optional<MutableView> db = std::nullopt;
};

class GradientPlan {
 public:
  virtual ~GradientPlan() = default;
  virtual void run(const GradientOperands& operands) const = 0;
};

/// As `ConvAlgorithm` is to the forward pass.
struct GradientAlgorithm {
  std::string_view name;
  std::optional<double> (*cost)(const GradientProblem& problem);
  std::unique_ptr<GradientPlan> (*plan)(const GradientProblem& problem, int threads);
};

std::span<const GradientAlgorithm* const> gradient_algorithms();

struct GradientChoice {
  const GradientAlgorithm* algorithm;
  double cycles;
};

/// The cheapest, which does not depend on the thread count.
GradientChoice choose_gradient(const GradientProblem& problem);

std::unique_ptr<GradientPlan> plan_gradient(const GradientProblem& problem);

}  // namespace stridewise
