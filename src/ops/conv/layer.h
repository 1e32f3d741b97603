// A checked set of weights and options, which plans and runs convolutions on any input.

#pragma once

#include <memory>
#include <optional>

#include "ops/conv/algorithm.h"
#include "runtime/recent_cache.h"
#include "stridewise/conv.h"

namespace stridewise {

class ConvLayer {
 public:
  /// Refers to the weights, which must not change while the layer lives.
  ConvLayer(const View& w, const std::optional<View>& bias, const ConvOptions& options);

  ConvGeometry geometry(const Dims& input_shape) const;

  /// Checks `x`, and returns the shape of its output.
  Dims check_input(const View& x) const;

  /// `x` has passed `check_input`, and `out` suits it. Tests pass an algorithm that applies.
  void run(const MutableView& out, const View& x, const ConvAlgorithm* forced = nullptr) const;

  /// For an output that is not empty, and at least one input channel.
  ConvProblem problem(const TensorSpec& x, const TensorSpec& out) const;

 private:
  struct PlanKey {
    TensorSpec x;
    Dims output_strides;
    int threads;
    Isa isa;
    const ConvAlgorithm* forced;

    bool operator==(const PlanKey&) const = default;
  };

  static constexpr size_t plans_kept = 16;

  ConvOptions options_;
  ConvWeights weights_;
  mutable RecentCache<PlanKey, ConvPlan> plans_{plans_kept};
};

}  // namespace stridewise
