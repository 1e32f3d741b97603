#pragma once

#include <memory>
#include <optional>

#include "ops/conv/algorithm.h"
#include "ops/conv/convolution.h"
#include "stridewise/conv.h"

namespace stridewise {

/// What only a network asks of a layer.
struct LayerExtras {
  /// Adds to the axes that the padding shows to be causal.
  CausalAxes causal = {};

  /// What a requantised layer puts its results through. Its sum takes the residual.
  std::shared_ptr<const ByteMap> byte_map = {};

  bool activates_first = false;  ///< As in `Epilogue`.
  bool is_gated = false;         ///< As in `ConvProblem`. See `objection_to_gate`.
  bool is_rectified = false;     ///< As in `ConvProblem`.
};

/// A forward convolution.
class ConvLayer final : public Convolution {
 public:
  /// Refers to the weights, which must not change while the layer lives. Tests force an algorithm,
  /// which must then apply to every input.
  ConvLayer(const WeightTensor& w, const std::optional<View>& bias, const ConvOptions& options,
            WeightUse use = WeightUse::repeated, const ConvAlgorithm* forced = nullptr,
            LayerExtras extras = {});

  Dims output_shape(const Dims& input_shape) const override;
  DType output_dtype(DType input) const override;
  double operations(const Dims& input_shape, const Dims& output_shape) const override;
  bool may_round_output(const Dims& output_shape) const override;

  ConvGeometry geometry(const Dims& input_shape) const;

  /// For an output that is not empty.
  ConvProblem problem(const ConvSpecs& specs) const;

  /// The same for a part of the input, which has other padding.
  ConvProblem problem(const ConvGeometry& geometry, const ConvSpecs& specs) const;
  const ConvOptions& options() const { return options_; }
  const ConvWeights& weights() const { return weights_; }
  bool is_gated() const { return extras_.is_gated; }

 private:
  const Quantization& quantization() const override { return options_.quantization; }
  const ConvAlgorithm* forced() const override { return forced_; }
  std::unique_ptr<ConvPlan> make_plan(const ConvSpecs& specs, PartPlanner plan_part) const override;
  std::string justify(const ConvSpecs& specs) const override;

  ConvOptions options_;
  Dims weight_shape_;
  ConvWeights weights_;
  const ConvAlgorithm* forced_;
  LayerExtras extras_;
};

/// Why a pointwise layer of float32 should not take this gate for this input, or null.
const char* objection_to_gate(const TensorSpec& x, const TensorSpec& gate);

}  // namespace stridewise
