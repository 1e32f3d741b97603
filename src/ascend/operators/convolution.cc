// The convolutions and their gradients. Each launch packs the weights anew, since clients overwrite
// them in place.

#include "ascend/operators/define.h"
#include "ascend/operators/windows.h"
#include "ops/conv/arguments.h"
#include "ops/conv/geometry.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/varying.h"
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
  check_conv_weights(stand_in(layer.w),
                     layer.bias ? std::optional(stand_in(*layer.bias)) : std::nullopt, options);
  layer.out.expect_shape(output_shape(layer, options));
}

template <class Options>
void add_layer(Call& call, const Layer& layer, const Options& options) {
  check_layer(layer, options);
  if (layer.out.size() > 0) {
    call.add_step(plan_varying({layer.x, layer.w, layer.bias, layer.out}, options),
                  {layer.x, layer.w, layer.bias}, {layer.out});
  }
}

// The engine takes one type, so each tensor is brought to the one that holds them all.
DType common_type(const Layer& layer) {
  DType common = layer.x.expect_floats().dtype;
  for (const Operand& other : {layer.w, layer.bias.value_or(layer.w), layer.out}) {
    common = promoted_type(common, other.expect_floats().dtype);
  }
  return common;
}

Layer in_one_type(Call& call, const Layer& layer) {
  const DType common = common_type(layer);
  return {call.input_as(common, layer.x), call.input_as(common, layer.w),
          layer.bias ? std::optional(call.input_as(common, *layer.bias)) : std::nullopt,
          call.output_as(common, layer.out)};
}

// Clients put anything in the output padding of a layer that is not transposed.
template <class Add>
void with_window(Call& call, const Operand& input, const Dims& stride, const Dims& padding,
                 const Dims& dilation, int64_t groups, parameter::CubeMath math, bool transposed,
                 const aclIntArray* output_padding, const Add& add) {
  if (!transposed) {
    return add(read_window<ConvOptions>(input, stride, padding, dilation, groups, math));
  }
  auto options = read_window<ConvTransposeOptions>(input, stride, padding, dilation, groups, math);
  const Dims extra = parameter::integers(call, output_padding, "output_padding");
  options.output_padding = extra.empty() ? 0 : extra;
  add(options);
}

// From [time, batch, channels], and from [taps, channels, filters].
Operand from_time_major(const Operand& tensor, const Dims& order = {1, 2, 0}) {
  Operand moved = tensor.as(tensor.expect_rank(3, 3).permute(order));
  moved.is_reordered = true;
  return moved;
}

// The layer's `out` is the gradient of its output, and the three gradients have the channels first.
template <class Options>
void add_gradients(Call& call, const Layer& layer, const Options& options,
                   const std::array<OptionalOperand, 3>& gradients) {
  const DType common = common_type(layer);
  const Layer read = {call.input_as(common, layer.x), call.input_as(common, layer.w), std::nullopt,
                      call.input_as(common, layer.out)};
  check_layer(read, options);

  const Dims shapes[] = {layer.x.shape, layer.w.shape, layer.out.shape[1]};
  std::vector<Placeholder> written;
  std::array<bool, 3> are_wanted{};
  for (int index = 0; index < 3; ++index) {
    if (const OptionalOperand& given = gradients[index]) {
      written.push_back(call.output_as(common, given->expect_floats().expect_shape(shapes[index])));
      are_wanted[index] = true;
    }
  }

  const auto run = [=](const Operands& operands) {
    auto next = operands.outputs.begin();
    const auto take = [&](int index) {
      return are_wanted[index] ? std::optional(*next++) : std::nullopt;
    };
    const GradientViews out = {take(0), take(1), take(2)};
    const std::span<const View> in = operands.inputs;
    if constexpr (std::is_same_v<Options, ConvOptions>) {
      conv_backward_into(out, in[0], in[1], in[2], options);
    } else {
      conv_transpose_backward_into(out, in[0], in[1], in[2], options);
    }
  };
  call.add_step(run, {read.out, read.x, read.w}, written);
}

WindowOptions read_columns(const Dims& kernel_size, const Dims& dilation, const Dims& padding,
                           const Dims& stride) {
  return {.kernel = per_axis(kernel_size, 2, "kernel_size"),
          .strides = per_axis(stride, 2, "stride"),
          .dilations = per_axis(dilation, 2, "dilation"),
          .pads = window_pads(padding, 2)};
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
  layer.out = out.as(call.temporary_for(is_integer ? DType::int32 : DType::float32, {out}));
  add_layer(call, layer, options);
  return layer.out;
}

}  // namespace

OPERATOR(Convolution, (input, input), (input, weight), (optional_input, bias), (integers, stride),
         (integers, padding), (integers, dilation), (value<bool>, transposed),
         (value<const aclIntArray*>, output_padding), (value<int64_t>, groups), (output, output),
         (cube_math, cube_math_type)) {
  const Layer layer = in_one_type(call, read_layer(input, weight, bias, output));
  with_window(call, input, stride, padding, dilation, groups, cube_math_type, transposed,
              output_padding, [&](const auto& options) { add_layer(call, layer, options); });
}

OPERATOR(ConvolutionBackward, (input, dy), (input, input), (input, weight),
         (value<const aclIntArray*>, bias_sizes), (integers, stride), (integers, padding),
         (integers, dilation), (value<bool>, transposed),
         (value<const aclIntArray*>, output_padding), (value<int>, groups), (mask, output_mask),
         (cube_math, cube_math_type), (maskable, dx), (maskable, dw), (maskable, db)) {
  std::array gradients = {dx.bind_if(call, output_mask.dx), dw.bind_if(call, output_mask.dw),
                          db.bind_if(call, output_mask.db)};
  for (OptionalOperand& gradient : gradients) {
    gradient = gradient ? std::optional(gradient->channels_first()) : std::nullopt;
  }
  const Layer layer = read_layer(input, weight, std::nullopt, dy);
  with_window(call, input, stride, padding, dilation, groups, cube_math_type, transposed,
              output_padding,
              [&](const auto& options) { add_gradients(call, layer, options, gradients); });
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
  const Layer layer = {from_time_major(self), from_time_major(weight, {2, 1, 0}), bias,
                       from_time_major(out)};
  add_layer(call, in_one_type(call, layer),
            read_window<ConvOptions>(self, 1, pad, 1, 1, cube_math_type));
}

OPERATOR(ConvTbcBackward, (input, dy), (input, input), (input, weight), (input, bias),
         (value<int64_t>, pad), (cube_math, cube_math_type), (output, dx), (output, dw),
         (output, db)) {
  call.leave_alone(bias);
  add_gradients(call,
                {from_time_major(input), from_time_major(weight, {2, 1, 0}), std::nullopt,
                 from_time_major(dy)},
                read_window<ConvOptions>(input, 1, pad, 1, 1, cube_math_type),
                {from_time_major(dx), from_time_major(dw, {2, 1, 0}), db});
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
  const Operand factors = scale.per_channel_of(out);
  const Operand addend = bias_is_real ? bias->per_channel_of(out) : call.constant(0.0f);
  call.add_map(plan_scaled(Binary::add, DType::float32, addend, factors, sums, out), out, addend,
               factors, sums);
}

OPERATOR(Im2col, (input, self), (integers, kernel_size), (integers, dilation), (integers, padding),
         (integers, stride), (output, out)) {
  const Operand x = self.as_images();
  const Unfolding unfolding(x.shape, read_columns(kernel_size, dilation, padding, stride));

  // A single image needs no batch axis.
  const Dims& shape = unfolding.output_shape();
  out.expect_shape(out.rank() == 2 && shape[0] == 1 ? Dims{shape[1], shape[2]} : shape);
  const auto run = [=](const Operands& operands) {
    unfolding.run(operands.inputs[0], operands.outputs[0]);
  };
  call.add_step(run, {x}, {out.expect_type(self.dtype).reshape(shape)});
}

OPERATOR(Im2colBackward, (input, dy), (integers, input_size), (integers, kernel_size),
         (integers, dilation), (integers, padding), (integers, stride), (output, dx)) {
  const Placeholder columns = dy.expect_rank(2, 3).rank() == 2
                                  ? dy.reshape(unsqueezed_shape(dy.shape, {0}))
                                  : Placeholder(dy);
  call.set(dx.as_images(), add_up_columns(call, columns, per_axis(input_size, 2, "input_size"),
                                          read_columns(kernel_size, dilation, padding, stride)));
}

}  // namespace stridewise::ascend::operators
