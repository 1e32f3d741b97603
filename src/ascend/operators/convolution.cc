// The convolutions. Each launch packs the weights anew, since clients overwrite them in place.

#include "ascend/operators/define.h"
#include "ascend/operators/windows.h"
#include "ops/conv/arguments.h"
#include "ops/conv/geometry.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/elementwise/binary.h"
#include "ops/shape/unfold.h"

namespace stridewise::ascend::operators {
namespace {

// All channels-first.
struct Layer {
  Operand x;
  Operand w;
  std::optional<Operand> bias;
  Operand out;
};

Layer read_layer(const Operand& input, const Operand& weight, const std::optional<Operand>& bias,
                 const Operand& output) {
  input.expect_rank(3, 5);
  weight.expect_rank(input.rank(), input.rank());
  return {input.channels_first(), weight.channels_first(), bias, output.channels_first()};
}

template <class Options>
Options read_window(const Operand& input, const Dims& stride, const Dims& padding,
                    const Dims& dilation, int64_t groups, parameter::CubeMath math) {
  return {.strides = stride,
          .pads = window_pads(padding, input.rank() - 2),
          .dilations = dilation,
          .groups = groups,
          .strict = math.is_strict};
}

Dims output_shape(const Layer& layer, const ConvOptions& options) {
  return ConvGeometry(layer.x.shape, layer.w.shape, options).output_shape();
}

Dims output_shape(const Layer& layer, const ConvTransposeOptions& options) {
  return TransposedGeometry(layer.x.shape, layer.w.shape, options).output_shape;
}

template <class Options>
void check_layer(const Layer& layer, const Options& options) {
  check_conv_weights(layer.w.outline(),
                     layer.bias ? std::optional(layer.bias->outline()) : std::nullopt, options);
  layer.out.expect_shape(output_shape(layer, options));
}

template <class Options>
void add_layer(Call& call, const Layer& layer, const Options& options) {
  check_layer(layer, options);
  call.add_step([=](const Frame& frame) {
    const auto bias = layer.bias ? std::optional<View>(frame[*layer.bias]) : std::nullopt;
    if constexpr (std::is_same_v<Options, ConvOptions>) {
      conv_into(frame[layer.out], frame[layer.x], frame[layer.w], bias, options);
    } else {
      conv_transpose_into(frame[layer.out], frame[layer.x], frame[layer.w], bias, options);
    }
  });
}

// The engine takes one type, so each tensor is brought to the one that holds them all.
Layer in_one_type(Call& call, const Layer& layer) {
  DType common = layer.x.expect_floats().dtype;
  for (const Operand& other : {layer.w, layer.bias.value_or(layer.w), layer.out}) {
    common = promoted_type(common, other.expect_floats().dtype);
  }
  return {call.input_as(common, layer.x), call.input_as(common, layer.w),
          layer.bias ? std::optional(call.input_as(common, *layer.bias)) : std::nullopt,
          call.output_as(common, layer.out)};
}

// The sums of products of 8-bit elements, with the bias if it is an integer too.
Operand add_quantized_sums(Call& call, Layer layer, ConvOptions options, int32_t offset_x) {
  const bool is_integer = layer.x.dtype == DType::int8;
  if (!is_integer && (!is_floating_point(layer.x.dtype) || element_bits(layer.x.dtype) != 8)) {
    fail("input must be int8 or an 8-bit float, got ", layer.x.dtype);
  }
  layer.w.expect_type(layer.x.dtype);

  if (!is_integer) {
    if (offset_x != 0) {
      fail("offset_x must be 0 for ", layer.x.dtype, ", got ", offset_x);
    }
    layer.x = call.input_as(DType::float32, layer.x);
    layer.w = call.input_as(DType::float32, layer.w);
  } else {
    with_context("offset_x", [&] { return Scalar(offset_x).to(DType::int8); });
    options.quantization.x_padding = offset_x;
  }

  const Operand out = layer.out;
  layer.out = call.temporary(is_integer ? DType::int32 : DType::float32, out.shape, out);
  layer.out.is_reordered = out.is_reordered;
  add_layer(call, layer, options);
  return layer.out;
}

// Lines up a list, which has an entry for each channel or one for all, with the axes of `out`.
Operand per_channel(const Operand& list, const Operand& out) {
  const Dims size = list.expect_floats().shape == Dims(1) ? 1 : out.shape[1];
  Dims shape = Dims::repeated(out.rank(), 1);
  shape[1] = size[0];
  return list.expect_shape(size).reshape(shape);
}

}  // namespace

OPERATOR(Convolution, (input, input), (input, weight), (optional_input, bias), (integers, stride),
         (integers, padding), (integers, dilation), (value<bool>, transposed),
         (value<const aclIntArray*>, output_padding), (value<int64_t>, groups), (output, output),
         (cube_math, cube_math_type)) {
  const Layer layer = in_one_type(call, read_layer(input, weight, bias, output));
  if (!transposed) {
    // Clients put anything in the output padding here.
    add_layer(call, layer,
              read_window<ConvOptions>(input, stride, padding, dilation, groups, cube_math_type));
    return;
  }

  auto options =
      read_window<ConvTransposeOptions>(input, stride, padding, dilation, groups, cube_math_type);
  const Dims extra = parameter::integers(call, output_padding, "output_padding");
  options.output_padding = extra.empty() ? 0 : extra;
  add_layer(call, layer, options);
}

OPERATOR(ConvDepthwise2d, (input, self), (input, weight), (integers, kernel_size),
         (optional_input, bias), (integers, stride), (integers, padding), (integers, dilation),
         (output, out), (cube_math, cube_math_type)) {
  const Layer layer = in_one_type(call, read_layer(self.expect_rank(4, 4), weight, bias, out));
  const Dims kernel = per_axis(kernel_size, 2, "kernel_size");
  layer.w.expect_shape({layer.w.shape[0], 1, kernel[0], kernel[1]});
  add_layer(
      call, layer,
      read_window<ConvOptions>(self, stride, padding, dilation, layer.x.shape[1], cube_math_type));
}

OPERATOR(ConvTbc, (input, self), (input, weight), (input, bias), (value<int64_t>, pad),
         (output, out), (cube_math, cube_math_type)) {
  Layer layer = {self.expect_rank(3, 3).permute({1, 2, 0}),
                 weight.expect_rank(3, 3).permute({2, 1, 0}), bias,
                 out.expect_rank(3, 3).permute({1, 2, 0})};
  layer.out.is_reordered = true;
  add_layer(call, in_one_type(call, layer),
            read_window<ConvOptions>(self, 1, pad, 1, 1, cube_math_type));
}

OPERATOR(QuantConvolution, (input, input), (input, weight), (optional_input, bias), (input, scale),
         (optional_input, offset), (integers, stride), (integers, padding), (integers, dilation),
         (value<bool>, transposed), (value<const aclIntArray*>, output_padding),
         (value<int64_t>, groups), (value<int32_t>, offset_x), (value<const char*>, round_mode),
         (output, output)) {
  if (transposed || offset) {
    fail(transposed ? "transposed must be false" : "offset must be null");
  }
  if (const std::string_view mode = round_mode != nullptr ? round_mode : "";
      !mode.empty() && mode != "rint" && mode != "round") {
    fail("round_mode must be rint or round, got '", mode, "'");
  }
  if (!is_floating_point(output.dtype)) {
    fail("output must be floating-point, got ", output.dtype);
  }

  const bool bias_is_real = bias && is_floating_point(bias->dtype);
  const Layer layer = read_layer(input, weight, bias_is_real ? std::nullopt : bias, output);

  // Products of 8-bit floats are exact in float32, and stay so only in plain sums.
  const auto options =
      read_window<ConvOptions>(input, stride, padding, dilation, groups, {.is_strict = true});
  const Operand sums = add_quantized_sums(call, layer, options, offset_x);

  const Operand& out = layer.out;
  const Operand factors = per_channel(scale, out);
  const Operand addend = bias_is_real ? per_channel(*bias, out) : call.constant(0.0f);
  call.add_map(plan_scaled(Binary::add, DType::float32, addend, factors, sums, out), out, addend,
               factors, sums);
}

OPERATOR(Im2col, (input, self), (integers, kernel_size), (integers, dilation), (integers, padding),
         (integers, stride), (output, out)) {
  const Operand x = self.as_images();
  const Unfolding unfolding(x.shape, {.kernel = per_axis(kernel_size, 2, "kernel_size"),
                                      .strides = per_axis(stride, 2, "stride"),
                                      .dilations = per_axis(dilation, 2, "dilation"),
                                      .pads = window_pads(padding, 2)});

  // A single image needs no batch axis.
  const Dims& shape = unfolding.output_shape();
  out.expect_shape(out.rank() == 2 && shape[0] == 1 ? Dims{shape[1], shape[2]} : shape);
  const Operand columns = out.expect_type(self.dtype).reshape(shape);
  call.add_step([=](const Frame& frame) { unfolding.run(frame[x], frame[columns]); });
}

}  // namespace stridewise::ascend::operators
