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
  /// which must then apply to every input. `causal` adds to the axes that the padding shows to be
  /// so.
  ConvLayer(const WeightTensor& w, const std::optional<View>& bias, const ConvOptions& options,
            WeightUse use = WeightUse::repeated, const ConvAlgorithm* forced = nullptr,
            CausalAxes causal = {});

  /// A network's requantised layer. It puts its results through any `byte_map`, whose sum takes the
  /// residual.
  ConvLayer(const WeightTensor& w, const std::optional<View>& bias, const ConvOptions& options,
            std::shared_ptr<const ByteMap> byte_map)
      : ConvLayer(w, bias, options, WeightUse::in_turn) {
    byte_map_ = std::move(byte_map);
  }

  Dims output_shape(const Dims& input_shape) const override;
  DType output_dtype(DType input) const override;
  double operations(const Dims& input_shape) const override;

  ConvGeometry geometry(const Dims& input_shape) const;

  /// For an output that is not empty.
  ConvProblem problem(const ConvSpecs& specs) const;

  /// The same for a part of the input, which has other padding.
  ConvProblem problem(const ConvGeometry& geometry, const ConvSpecs& specs) const;
  const ConvOptions& options() const { return options_; }
  const ConvWeights& weights() const { return weights_; }

 private:
  const Quantization& quantization() const override { return options_.quantization; }
  std::unique_ptr<ConvPlan> make_plan(const ConvSpecs& specs) const override;
  std::string justify(const ConvSpecs& specs) const override;

  ConvOptions options_;
  Dims weight_shape_;
  ConvWeights weights_;
  const ConvAlgorithm* forced_;
  CausalAxes causal_;
  std::shared_ptr<const ByteMap> byte_map_;
};

}  // namespace stridewise
