#pragma once

#include <memory>
#include <optional>

#include "ops/conv/convolution.h"
#include "ops/conv/weights.h"
#include "stridewise/conv_transpose.h"

namespace stridewise {

/// A transposed convolution, run as one ordinary convolution per phase. Unless they serve a
/// single call, it keeps its own copy of the weights.
class TransposedConvLayer final : public Convolution {
 public:
  TransposedConvLayer(const WeightTensor& w, const std::optional<View>& bias,
                      const ConvTransposeOptions& options, WeightUse use = WeightUse::repeated);

  Dims output_shape(const Dims& input_shape) const override;
  DType output_dtype(DType input) const override;
  double operations(const Dims& input_shape, const Dims& output_shape) const override;

 private:
  const Quantization& quantization() const override { return options_.quantization; }
  std::unique_ptr<ConvPlan> make_plan(const ConvSpecs& specs, PartPlanner plan_part) const override;
  std::string justify(const ConvSpecs& specs) const override;

  ConvTransposeOptions options_;
  Dims weight_shape_;
  WeightTensor w_;  // As a forward convolution's: `[M, C / groups, kernel...]`.
  std::optional<View> bias_;

  ConvWeights weights_;
  ConvWeights no_taps_;  // For outputs that no phase reaches.
  Dims phase_counts_;
};

}  // namespace stridewise
