// Conv, ConvTranspose, ConvInteger and QLinearConv, with whatever the passes fused into them.

#include "core/dtype.h"
#include "core/fail.h"
#include "graph/operators/conv_border.h"
#include "graph/operators/conv_step.h"
#include "graph/operators/pad.h"
#include "ops/conv/arguments.h"
#include "ops/conv/layer.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/transposed/layer.h"

namespace stridewise::graph {
namespace {

// Where the integer operators have their inputs.
namespace conv_integer {
enum Input : int { x, w, x_zero_point, w_zero_point, bias };  // ONNX has no bias here.
}
namespace q_linear {
enum Input : int {
  x,
  x_scale,
  x_zero_point,
  w,
  w_scale,
  w_zero_point,
  y_scale,
  y_zero_point,
  bias
};
}

Dims per_axis(const Attributes& attributes, std::string_view name, int count, int64_t fallback) {
  const auto list = attributes.get<Integers>(name, Integers(count, fallback));
  if (std::ssize(list) != count) {
    fail(name, " must have an entry for each of the ", count, " spatial axes, got ", list.size());
  }
  return list;
}

// The attributes that all four operators have.
template <class Options>
Options window_options(const NodePlanner& planner, const TensorSpec& w) {
  const Node& node = planner.node();
  if (!node.fusion && planner.input_count() > own_inputs(node)) {
    fail("it takes at most ", own_inputs(node), " inputs, got ", planner.input_count());
  }
  if (w.rank() < 3) {
    fail("w must have two channel axes and a spatial one at least, got shape ", w.shape);
  }

  const Attributes& attributes = node.attributes;
  const Dims kernel(w.shape.begin() + 2, w.shape.end());
  const int count = kernel.size();
  if (attributes.has("kernel_shape") && per_axis(attributes, "kernel_shape", count, 1) != kernel) {
    fail("kernel_shape is ", per_axis(attributes, "kernel_shape", count, 1), ", but w has shape ",
         w.shape);
  }

  Options options;
  options.strides = per_axis(attributes, "strides", count, 1);
  options.dilations = per_axis(attributes, "dilations", count, 1);
  options.groups = attributes.get<int64_t>("group", 1);
  options.pads = paired_pads(attributes.get<Integers>("pads", Integers(2 * count)), count);
  options.auto_pad = read_auto_pad(attributes);
  options.strict = planner.is_strict();
  return options;
}

ConvOptions conv_options(const NodePlanner& planner, const TensorSpec& w,
                         const std::optional<Scalar>& fill) {
  auto options = window_options<ConvOptions>(planner, w);
  if (const auto& fusion = planner.node().fusion) {
    if (fusion->pad_attributes) {
      merge_fused_pad(planner, w, fill, options);
    }
    options.activation = fusion->activation;
  }
  return options;
}

Border border_of(const ConvOptions& options) {
  return {options.pads, options.pad_mode, options.pad_value.code()};
}

WeightUse weight_use(const NodePlanner& planner) {
  return planner.has_open_sizes() ? WeightUse::varied : WeightUse::in_turn;
}

void plan_conv(NodePlanner& planner) {
  const TensorSpec& w = planner.input(1);
  if (!is_floating_point(w.dtype)) {
    fail("w must have a floating-point type, got ", w.dtype);
  }

  const ConvOptions options = conv_options(planner, w, Scalar::from_code(w.dtype, 0));
  add_convolution_step(planner, border_of(options),
                       [options, use = weight_use(planner),
                        causal = planner.node().causal_axes](const Parameters& parameters) {
                         return std::make_shared<const ConvLayer>(*parameters[1], parameters[2],
                                                                  options, use, nullptr, causal);
                       });
}

void plan_conv_transpose(NodePlanner& planner) {
  const Attributes& attributes = planner.attributes();
  const TensorSpec& w = planner.input(1);
  auto options = window_options<ConvTransposeOptions>(planner, w);
  options.output_padding = per_axis(attributes, "output_padding", w.rank() - 2, 0);

  if (std::optional<Integers> sizes = attributes.find<Integers>("output_shape")) {
    // Some exporters list the batch and the channels too.
    if (std::ssize(*sizes) == w.rank()) {
      sizes->erase(sizes->begin(), sizes->begin() + 2);
    }
    options.pads = pads_for_output_size(planner.input(0).shape, w.shape, options, *sizes);
    options.auto_pad = AutoPad::none;
  }
  if (const auto& fusion = planner.node().fusion) {
    options.activation = fusion->activation;
  }

  add_convolution_step(planner, {options.pads},
                       [options, use = weight_use(planner)](const Parameters& parameters) {
                         return std::make_shared<const TransposedConvLayer>(
                             *parameters[1], parameters[2], options, use);
                       });
}

template <class T>
std::vector<T> list_of(const std::optional<View>& parameter, std::string_view name) {
  std::vector<T> list;
  if (parameter && (parameter->rank() > 1 || parameter->size() == 0)) {
    fail(name, " must be a number or a list of them, got shape ", parameter->shape());
  }
  if (parameter) {
    for_each_index(parameter->shape(),
                   [&](const Dims& index) { list.push_back(parameter->at(index).as<T>()); });
  }
  return list;
}

// Zero if the parameter is left out.
template <class T>
T number_of(const std::optional<View>& parameter, std::string_view name) {
  if (parameter && parameter->size() != 1) {
    fail(name, " must be one number, got shape ", parameter->shape());
  }
  return parameter ? parameter->reshape({}).at({}).as<T>() : 0;
}

void check_codes(const NodePlanner& planner, int codes, int zero_point, std::string_view name) {
  const DType dtype = planner.input(codes).dtype;
  if (!is_quantized(dtype)) {
    fail(name, " must have type int8 or uint8, got ", dtype);
  }
  if (planner.has_input(zero_point) && planner.input(zero_point).dtype != dtype) {
    fail(name, "_zero_point must have the type of ", name, ", ", dtype, "; got ",
         planner.input(zero_point).dtype);
  }
}

ConvOptions integer_options(const NodePlanner& planner, int w, int x_zero_point, int w_zero_point) {
  check_codes(planner, 0, x_zero_point, "x");
  check_codes(planner, w, w_zero_point, "w");

  std::optional<Scalar> fill;
  if (!planner.has_input(x_zero_point) || planner.constant(x_zero_point)) {
    const auto zero = number_of<int32_t>(planner.constant(x_zero_point), "x_zero_point");
    fill = Scalar(zero).to(planner.input(0).dtype);
  }
  return conv_options(planner, planner.input(w), fill);
}

void plan_conv_integer(NodePlanner& planner) {
  using enum conv_integer::Input;
  const ConvOptions shared = integer_options(planner, w, x_zero_point, w_zero_point);

  add_convolution_step(planner, border_of(shared), [shared](const Parameters& parameters) {
    ConvOptions options = shared;
    options.quantization = {
        .x_zero_point = number_of<int32_t>(parameters[x_zero_point], "x_zero_point"),
        .w_zero_points = list_of<int32_t>(parameters[w_zero_point], "w_zero_point")};
    return std::make_shared<const ConvLayer>(*parameters[w], parameters[bias], options);
  });
}

void plan_q_linear_conv(NodePlanner& planner) {
  using enum q_linear::Input;
  for (const int scale : {x_scale, w_scale, y_scale}) {
    if (!is_floating_point(planner.input(scale).dtype)) {
      fail("scales must have a floating-point type, got ", planner.input(scale).dtype);
    }
  }
  check_codes(planner, y_zero_point, y_zero_point, "y_zero_point");
  const ConvOptions shared = integer_options(planner, w, x_zero_point, w_zero_point);

  add_convolution_step(planner, border_of(shared), [shared](const Parameters& parameters) {
    ConvOptions options = shared;
    options.quantization = {
        .x_zero_point = number_of<int32_t>(parameters[x_zero_point], "x_zero_point"),
        .w_zero_points = list_of<int32_t>(parameters[w_zero_point], "w_zero_point"),
        .x_scale = number_of<float>(parameters[x_scale], "x_scale"),
        .w_scales = list_of<float>(parameters[w_scale], "w_scale"),
        .y_scale = number_of<float>(parameters[y_scale], "y_scale"),
        .y_zero_point = number_of<int32_t>(parameters[y_zero_point], "y_zero_point"),
        .y_dtype = parameters[y_zero_point]->dtype()};
    return std::make_shared<const ConvLayer>(*parameters[w], parameters[bias], options);
  });
}

constexpr Operator convolution(
    std::string_view type, void (*plan)(NodePlanner&), TypeRule result,
    std::string_view attributes = "auto_pad dilations group kernel_shape pads strides") {
  return {.type = type,
          .plan = plan,
          .attributes = attributes,
          .planned_inputs = inputs_at(Fusion::pads, Fusion::pad_axes),
          .result = result,
          .writes_any_layout = true};
}

}  // namespace

std::span<const Operator> conv_operators() {
  static constexpr Operator operators[] = {
      convolution("Conv", plan_conv, like_input<0>),
      convolution("ConvInteger", plan_conv_integer, always<DType::int32>),
      convolution("ConvTranspose", plan_conv_transpose, like_input<0>,
                  "auto_pad dilations group kernel_shape output_padding output_shape pads strides"),
      convolution("QLinearConv", plan_q_linear_conv, like_input<q_linear::y_zero_point>),
  };
  return operators;
}

}  // namespace stridewise::graph
