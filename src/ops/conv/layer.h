#pragma once

#include <memory>
#include <optional>

#include "ops/conv/algorithm.h"
#include "ops/conv/convolution.h"
#include "stridewise/conv.h"

namespace stridewise {

/// A forward convolution.
class ConvLayer final : public Convolution {
 public:
  /// Refers to the weights, which must not change while the layer lives. Tests force an algorithm,
  /// which must then apply to every input.
  ConvLayer(const View& w, const std::optional<View>& bias, const ConvOptions& options,
            WeightUse use = WeightUse::repeated, const ConvAlgorithm* forced = nullptr);

  Dims output_shape(const Dims& input_shape) const override;
  DType output_dtype(DType input) const override;
  double operations(const Dims& input_shape) const override;

  /// For an output that is not empty.
  ConvProblem problem(const ConvSpecs& specs) const;
  const ConvOptions& options() const { return options_; }
  const ConvWeights& weights() const { return weights_; }

 private:
  std::unique_ptr<ConvPlan> make_plan(const ConvSpecs& specs) const override;
  std::string justify(const ConvSpecs& specs) const override;

  ConvOptions options_;
  Dims weight_shape_;
  ConvWeights weights_;
  const ConvAlgorithm* forced_;
};

}  // namespace stridewise
