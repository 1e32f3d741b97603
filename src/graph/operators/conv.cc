// The convolutions, with whatever the passes fused into them.

#include "core/dtype.h"
#include "core/fail.h"
#include "graph/operators/composed.h"
#include "graph/operators/conv_border.h"
#include "graph/operators/conv_step.h"
#include "graph/operators/options.h"
#include "graph/operators/pad.h"
#include "ops/conv/arguments.h"
#include "ops/conv/layer.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/transposed/layer.h"
#include "ops/elementwise/quantize.h"
#include "ops/resample/deform.h"
#include "stridewise/backward.h"

namespace stridewise::graph {
namespace {

// Where the integer operators have their inputs.
namespace conv_integer {
enum Input : int { x, w, x_zero_point, w_zero_point, bias };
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

ConvAttributes read_conv_window(AttributeReader& attributes) {
  return {.kernel_shape = attributes.find<Integers>("kernel_shape"),
          .strides = attributes.find<Integers>("strides"),
          .dilations = attributes.find<Integers>("dilations"),
          .pads = attributes.find<Integers>("pads"),
          .auto_pad = AutoPad::none,
          .groups = attributes.get<int64_t>("group", 1)};
}

ConvAttributes read_conv(AttributeReader& attributes) {
  ConvAttributes given = read_conv_window(attributes);
  given.auto_pad = read_auto_pad(attributes);
  return given;
}

ConvAttributes read_conv_transpose(AttributeReader& attributes) {
  ConvAttributes given = read_conv(attributes);
  given.output_padding = attributes.find<Integers>("output_padding");
  given.output_shape = attributes.find<Integers>("output_shape");
  return given;
}

template <auto Read>
ConvAttributes with_padding_value(AttributeReader& attributes) {
  ConvAttributes given = Read(attributes);
  if (const std::optional<int64_t> value = attributes.extension<int64_t>("padding_value")) {
    given.padding_value = Scalar(*value).as<int32_t>();
  }
  return given;
}

Dims per_axis(const std::optional<Integers>& list, std::string_view name, const Dims& fallback) {
  if (list && std::ssize(*list) != fallback.size()) {
    fail(name, " must have an entry for each of the ", fallback.size(), " spatial axes, got ",
         list->size());
  }
  return list ? Dims(*list) : fallback;
}

template <class Options>
Options window_options(const NodePlanner& planner, const ConvAttributes& given,
                       const TensorSpec& w) {
  if (w.rank() < 3) {
    fail("w must have two channel axes and a spatial one at least, got shape ", w.shape);
  }

  const Dims kernel(w.shape.begin() + 2, w.shape.end());
  const int count = kernel.size();
  if (const Dims stated = per_axis(given.kernel_shape, "kernel_shape", kernel); stated != kernel) {
    fail("kernel_shape is ", stated, ", but w has shape ", w.shape);
  }

  Options options;
  options.strides = per_axis(given.strides, "strides", Dims::repeated(count, 1));
  options.dilations = per_axis(given.dilations, "dilations", Dims::repeated(count, 1));
  options.groups = given.groups;
  options.pads = paired_pads(given.pads.value_or(Integers(2 * count)), count);
  options.auto_pad = given.auto_pad;
  options.strict = planner.model_options().strict;
  options.precision = planner.model_options().precision;
  options.activation = fused_activation(planner.node());
  return options;
}

// Nothing if the node has declined the Pad that it took over. `fill` is what its own padding holds.
std::optional<ConvOptions> conv_options(NodePlanner& planner, const ConvAttributes& given,
                                        const std::optional<Scalar>& fill) {
  auto options =
      window_options<ConvOptions>(planner, given, planner.input(planner.port(Role::weights)));
  const Node& node = planner.node();
  if (node.fusion && node.fusion->border) {
    if (std::optional<std::string> objection = merge_fused_pad(planner, fill, options)) {
      planner.decline({fusion_names::border, *std::move(objection)});
      return std::nullopt;
    }
  }
  return options;
}

Border border_of(const ConvOptions& options) {
  return {options.pads, options.pad_mode, options.pad_value.code()};
}

template <ReadRecipe Read>
void plan_convolution(NodePlanner& planner, const ConvAttributes& given) {
  add_convolution_step(planner, given, Read);
}

std::optional<LayerRecipe> conv_recipe(NodePlanner& planner, const ConvAttributes& given) {
  const DType dtype = planner.input(1).dtype;
  if (!is_floating_point(dtype)) {
    fail("w must have a floating-point type, got ", dtype);
  }
  const auto options = conv_options(planner, given, Scalar::from_code(dtype, 0));
  if (!options) {
    return std::nullopt;
  }

  const Node& node = planner.node();
  const LayerExtras extras = {.causal = given.causal,
                              .activates_first = node.fusion && node.fusion->activates_first,
                              .is_gated = planner.has_input(planner.port(Role::gate)),
                              .is_rectified = given.is_rectified};
  const auto make = [options = *options, use = planner.weight_use(), extras](
                        const WeightTensor& weights, const Parameters& parameters) {
    return std::make_shared<const ConvLayer>(weights, parameters[2], options, use, nullptr, extras);
  };
  return LayerRecipe{border_of(*options), make};
}

ConvTransposeOptions transposed_options(const NodePlanner& planner, const ConvAttributes& given) {
  const TensorSpec& w = planner.input(1);
  auto options = window_options<ConvTransposeOptions>(planner, given, w);
  options.output_padding =
      per_axis(given.output_padding, "output_padding", Dims::repeated(w.rank() - 2, 0));

  if (std::optional<Integers> sizes = given.output_shape) {
    // Some exporters list the batch and the channels too.
    if (std::ssize(*sizes) == w.rank()) {
      sizes->erase(sizes->begin(), sizes->begin() + 2);
    }
    options.pads = pads_for_output_size(planner.input(0).shape, w.shape, options, *sizes);
    options.auto_pad = AutoPad::none;
  }
  options.quantization.x_padding = given.padding_value;
  return options;
}

template <bool IsInteger>
std::optional<LayerRecipe> transposed_recipe(NodePlanner& planner, const ConvAttributes& given) {
  if (const DType dtype = planner.input(1).dtype; is_quantized(dtype) != IsInteger) {
    fail("w must have ", IsInteger ? "an 8-bit integer" : "a floating-point", " type, got ", dtype);
  }
  const ConvTransposeOptions options = transposed_options(planner, given);
  const auto make = [options, use = planner.weight_use()](const WeightTensor& weights,
                                                          const Parameters& parameters) {
    return std::make_shared<const TransposedConvLayer>(weights, parameters[2], options, use);
  };
  return LayerRecipe{{options.pads}, make};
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

std::optional<ConvOptions> integer_options(NodePlanner& planner, const ConvAttributes& given,
                                           int x_zero_point, int w_zero_point) {
  check_byte_operand(planner.input(0), planner.optional_input(x_zero_point), "x");
  check_byte_operand(planner.input(planner.port(Role::weights)),
                     planner.optional_input(w_zero_point), "w");

  std::optional<Scalar> fill;
  if (given.padding_value) {
    fill = Scalar(*given.padding_value).to(planner.input(0).dtype);
  } else if (!planner.has_input(x_zero_point) || planner.constant(x_zero_point)) {
    const auto zero = number_of<int32_t>(planner.constant(x_zero_point), "x_zero_point");
    fill = Scalar(zero).to(planner.input(0).dtype);
  }
  return conv_options(planner, given, fill);
}

std::optional<LayerRecipe> integer_recipe(NodePlanner& planner, const ConvAttributes& given) {
  using enum conv_integer::Input;
  const auto shared = integer_options(planner, given, x_zero_point, w_zero_point);
  if (!shared) {
    return std::nullopt;
  }

  const auto make = [shared, given, use = planner.weight_use()](const WeightTensor& weights,
                                                                const Parameters& parameters) {
    ConvOptions options = *shared;
    options.quantization = {
        .x_zero_point = number_of<int32_t>(parameters[x_zero_point], "x_zero_point"),
        .w_zero_points = list_of<int32_t>(parameters[w_zero_point], "w_zero_point"),
        .x_padding = given.padding_value};
    return std::make_shared<const ConvLayer>(weights, parameters[bias], options, use);
  };
  return LayerRecipe{border_of(*shared), make};
}

std::optional<LayerRecipe> q_linear_recipe(NodePlanner& planner, const ConvAttributes& given) {
  using enum q_linear::Input;
  for (const int scale : {x_scale, w_scale, y_scale}) {
    if (!is_floating_point(planner.input(scale).dtype)) {
      fail("scales must have a floating-point type, got ", planner.input(scale).dtype);
    }
  }
  check_byte_operand(planner.input(y_zero_point), std::nullopt, "y_zero_point");
  const auto shared = integer_options(planner, given, x_zero_point, w_zero_point);
  if (!shared) {
    return std::nullopt;
  }

  const std::shared_ptr<const Fusion>& fusion = planner.node().fusion;
  const auto make = [shared, map = fusion ? fusion->byte_map : nullptr, use = planner.weight_use()](
                        const WeightTensor& weights, const Parameters& parameters) {
    ConvOptions options = *shared;
    options.quantization = {
        .x_zero_point = number_of<int32_t>(parameters[x_zero_point], "x_zero_point"),
        .w_zero_points = list_of<int32_t>(parameters[w_zero_point], "w_zero_point"),
        .x_scale = number_of<float>(parameters[x_scale], "x_scale"),
        .w_scales = list_of<float>(parameters[w_scale], "w_scale"),
        .y_scale = number_of<float>(parameters[y_scale], "y_scale"),
        .y_zero_point = number_of<int32_t>(parameters[y_zero_point], "y_zero_point"),
        .y_dtype = parameters[y_zero_point]->dtype()};
    return std::make_shared<const ConvLayer>(weights, parameters[bias], options, use, nullptr,
                                             LayerExtras{.byte_map = map});
  };
  return LayerRecipe{border_of(*shared), make};
}

void plan_weight_gradient(NodePlanner& planner, const ConvAttributes& given) {
  const TensorSpec x = planner.input(0);
  const TensorSpec dy = planner.input(1);
  const TensorSpec dw = planner.add_output(0, planner.integers(2), Layout::row_major);
  const auto options = window_options<ConvOptions>(planner, given, dw);
  real_type(x, "x");
  expect_type_of(x, dy, "dy");
  check_conv_weights(stand_in(dw), std::nullopt, options);
  expect_shape(dy, ConvGeometry(x.shape, dw.shape, options).output_shape(), "dy");

  // This gradient needs only the shape of the weights.
  planner.set_step({[options, w = Tensor::full({}, 0, x.dtype).broadcast_to(dw.shape)](
                        const Operands& operands) {
    conv_backward_into({.dw = operands.outputs[0]}, operands.inputs[1], operands.inputs[0], w,
                       options);
  }});
}

PartialShape weight_gradient_shape(const Inference& node, int /*output*/) {
  return listed_shape(node, 2);
}

struct DeformAttributes {
  ConvAttributes window;
  int64_t offset_groups;
};

DeformAttributes read_deform_conv(AttributeReader& attributes) {
  return {read_conv_window(attributes), attributes.get<int64_t>("offset_group", 1)};
}

Placeholder compose_deform_conv(NodeComposer& node, const DeformAttributes& given) {
  const auto window =
      window_options<ConvOptions>(node.planner, given.window, node.planner.input(1));
  return deform_convolve(
      node,
      {node.input(0), node.input(1), node.input(2), node.optional_input(3), node.optional_input(4)},
      {window.strides, window.dilations, window.pads, window.groups, given.offset_groups});
}

// The weights tell the rank, even where nothing else does.
PartialShape convolved_shape(const Inference& node, int /*output*/) {
  const PartialShape x = node.input(0).shape;
  const TensorType w = node.input(schema_of(node.node().op).inputs.find(Role::weights));
  if (!x && !w.shape) {
    return std::nullopt;
  }

  Dims shape = unknown_sizes(w.shape ? w.shape->size() : x->size());
  if (x && !x->empty() && !shape.empty()) {
    shape[0] = (*x)[0];
  }
  return shape;
}

// A pointwise layer keeps its sizes. So the gate of squeeze-and-excite is known to be one pixel.
PartialShape conv_shape(const Inference& node, int output) {
  PartialShape shape = convolved_shape(node, output);
  const PartialShape x = node.input(0).shape;
  if (const PartialShape w = node.input(1).shape; w && w->size() > 1) {
    (*shape)[1] = (*w)[0];
  }
  if (shape && x && x->size() == shape->size() &&
      is_pointwise(node.options<ConvAttributes>(), node.input(1))) {
    std::copy(x->begin() + 2, x->end(), shape->begin() + 2);
  }
  return shape;
}

constexpr InputPort conv_weights = {"w", Role::weights};
constexpr InputPort conv_bias = InputPort("bias", Role::bias).optional();

// What a convolution may take over from an Add, a Mul and a Pad.
constexpr InputPort conv_residual = InputPort("residual", Role::residual).fused();
constexpr InputPort conv_gate = InputPort("gate", Role::gate).fused();
constexpr InputPort border_pads = shaping({"pads", Role::border_pads}).fused();
constexpr InputPort border_fill = InputPort("fill", Role::border_fill).fused();
constexpr InputPort border_axes = shaping({"axes", Role::border_axes}).fused();

constexpr Operator conv_rows[] = {
    {Op::Conv,
     "Conv",
     {"x", conv_weights, conv_bias, conv_residual, border_pads, border_fill, border_axes,
      conv_gate},
     planned<plan_convolution<conv_recipe>, read_conv>(),
     conv_shape,
     type_of_first,
     writes_any_layout},
    {Op::ConvInteger,
     "ConvInteger",
     {"x", conv_weights, optional("x_zero_point"), optional("w_zero_point"), conv_bias.extension(),
      border_pads, border_fill, border_axes},
     planned<plan_convolution<integer_recipe>, with_padding_value<read_conv>>(),
     convolved_shape,
     always<DType::int32>,
     writes_any_layout},
    {Op::ConvTranspose,
     "ConvTranspose",
     {"x", conv_weights, conv_bias, conv_residual},
     planned<plan_convolution<transposed_recipe<false>>, read_conv_transpose>(),
     convolved_shape,
     type_of_first,
     writes_any_layout},
    {Op::ConvTransposeInteger,
     "ConvTransposeInteger",
     {"x", conv_weights, conv_bias},
     planned<plan_convolution<transposed_recipe<true>>, with_padding_value<read_conv_transpose>>(),
     convolved_shape,
     always<DType::int32>,
     writes_any_layout | not_in_onnx},
    {Op::ConvWeightGradient,
     "ConvWeightGradient",
     {"x", "dy", shaping("w_shape")},
     planned<plan_weight_gradient, read_conv>(),
     weight_gradient_shape,
     type_of_first,
     not_in_onnx},
    {Op::DeformConv,
     "DeformConv",
     {"x", conv_weights, "offset", optional("bias"), optional("mask")},
     composed<compose_deform_conv, read_deform_conv>(),
     convolved_shape},
    {Op::QLinearConv,
     "QLinearConv",
     {"x", "x_scale", optional("x_zero_point"), conv_weights, "w_scale", optional("w_zero_point"),
      "y_scale", "y_zero_point", conv_bias, conv_residual, border_pads, border_fill, border_axes},
     planned<plan_convolution<q_linear_recipe>, read_conv>(),
     convolved_shape,
     type_of<q_linear::y_zero_point>,
     writes_any_layout},
};

}  // namespace

bool is_pointwise(const ConvAttributes& given, const TensorType& w) {
  const auto are_all = [](const std::optional<Integers>& list, int64_t value) {
    return !list || std::ranges::count(*list, value) == std::ssize(*list);
  };
  return w.is_one_pixel() && are_all(given.strides, 1) && are_all(given.pads, 0);
}

std::span<const Operator> conv_operators() {
  return conv_rows;
}

}  // namespace stridewise::graph
