#include "ops/conv/layer.h"

#include "ops/conv/arguments.h"
#include "ops/conv/zero_points.h"
#include "ops/precision.h"
#include "ops/reduce/axis_set.h"
#include "ops/stand_in.h"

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
                     LayerExtras extras)
    : options_(options),
      weight_shape_(w.shape()),
      weights_(checked_weights(w, bias, options, use)),
      forced_(forced),
      extras_(std::move(extras)) {}

Dims ConvLayer::output_shape(const Dims& input_shape) const {
  return geometry(input_shape).output_shape();
}

DType ConvLayer::output_dtype(DType input) const {
  return conv_output_dtype(input, weights_.w().dtype(), options_.quantization);
}

double ConvLayer::operations(const Dims& /*input_shape*/, const Dims& output_shape) const {
  const int64_t depth = element_count({weight_shape_.begin() + 1, weight_shape_.end()});
  return 2 * static_cast<double>(element_count(output_shape)) * static_cast<double>(depth);
}

// A depthwise stencil applies any activation but a clip where its results lie. One pixel would
// gain nothing, and an odd number of channels could not be read where they lie.
bool ConvLayer::may_round_output(const Dims& output_shape) const {
  const bool is_depthwise = weight_shape_[1] == 1;
  return allows_rounding(options_.precision, weights_.w().dtype()) && output_shape[1] % 2 == 0 &&
         element_count(output_shape) > output_shape[1] &&
         !(is_depthwise && Epilogue{.activation = options_.activation}.has_curve());
}

ConvGeometry ConvLayer::geometry(const Dims& input_shape) const {
  ConvGeometry result(input_shape, weight_shape_, options_);
  result.causal |= extras_.causal;
  return result;
}

ConvProblem ConvLayer::problem(const ConvSpecs& specs) const {
  return problem(geometry(specs.x.shape), specs);
}

ConvProblem ConvLayer::problem(const ConvGeometry& geometry, const ConvSpecs& specs) const {
  ConvProblem result(geometry, specs, weights_.w().dtype(), options_);
  if (extras_.is_gated) {
    result.add_gate();
  }
  result.is_in_network = is_in_network(weights_.use());
  result.is_rectified = extras_.is_rectified;
  result.epilogue.activates_first = extras_.activates_first;
  if (extras_.byte_map) {
    result.epilogue.residual.reset();
    result.epilogue.byte_map = extras_.byte_map.get();
  }
  return result;
}

std::unique_ptr<ConvPlan> ConvLayer::make_plan(const ConvSpecs& specs,
                                               PartPlanner plan_part) const {
  return plan_part(0, problem(specs), weights_);
}

std::string ConvLayer::justify(const ConvSpecs& specs) const {
  return justify_conv(problem(specs), weights_);
}

const char* objection_to_gate(const TensorSpec& x, const TensorSpec& gate) {
  if (x.rank() < 3 || x.shape[1] == 0 || x.strides[1] != 1 ||
      gate.shape != AxisSet::from(2).collapse(x.shape) || !stand_in(gate).is_contiguous()) {
    return "it needs a channels-last input, and one factor for each image and channel";
  }
  return nullptr;
}

}  // namespace stridewise
