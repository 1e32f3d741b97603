#include "ops/conv/layer.h"

#include "ops/conv/arguments.h"
#include "ops/conv/zero_points.h"

namespace stridewise {
namespace {

ConvWeights checked_weights(const WeightTensor& w, const std::optional<View>& bias,
                            const ConvOptions& options, WeightUse use) {
  check_conv_weights(w.layout(), bias, options);
  return {w, effective_bias(w, bias, options.quantization), options.quantization, use};
}

}  // namespace

ConvLayer::ConvLayer(const WeightTensor& w, const std::optional<View>& bias,
                     const ConvOptions& options, WeightUse use, const ConvAlgorithm* forced,
                     CausalAxes causal)
    : options_(options),
      weight_shape_(w.shape()),
      weights_(checked_weights(w, bias, options, use)),
      forced_(forced),
      causal_(causal) {}

Dims ConvLayer::output_shape(const Dims& input_shape) const {
  return geometry(input_shape).output_shape();
}

DType ConvLayer::output_dtype(DType input) const {
  return conv_output_dtype(input, weights_.w().dtype(), options_.quantization);
}

double ConvLayer::operations(const Dims& input_shape) const {
  const int64_t depth = element_count({weight_shape_.begin() + 1, weight_shape_.end()});
  return 2 * static_cast<double>(element_count(output_shape(input_shape))) *
         static_cast<double>(depth);
}

ConvGeometry ConvLayer::geometry(const Dims& input_shape) const {
  ConvGeometry result(input_shape, weight_shape_, options_);
  result.causal |= causal_;
  return result;
}

ConvProblem ConvLayer::problem(const ConvSpecs& specs) const {
  return problem(geometry(specs.x.shape), specs);
}

ConvProblem ConvLayer::problem(const ConvGeometry& geometry, const ConvSpecs& specs) const {
  ConvProblem result(geometry, specs, options_);
  if (byte_map_) {
    result.epilogue.residual.reset();
    result.epilogue.byte_map = byte_map_.get();
  }
  return result;
}

std::unique_ptr<ConvPlan> ConvLayer::make_plan(const ConvSpecs& specs) const {
  return plan_conv(problem(specs), weights_, forced_);
}

std::string ConvLayer::justify(const ConvSpecs& specs) const {
  return justify_conv(problem(specs), weights_);
}

}  // namespace stridewise
