#include "stridewise/conv.h"

#include <memory>

#include "command.h"
#include "conv_parameters.h"
#include "conv_type.h"
#include "formats/tensor_file.h"
#include "image_filter.h"
#include "shared_parameters.h"
#include "stridewise/copy.h"

namespace stridewise::cli {
namespace {

constexpr const char* notes =
    R"(A LIST has one number for each spatial axis, or one for all: 2 or 1,2 or 1x2.

An image is [1, C, H, W], with values from 0 to 255. Weights of shape [R, S] filter
each of its colours. A picture is rounded and clamped, never rescaled.

Examples:
  stridewise conv x.npy w.npy --bias b.npy --strides 2 --pads 1 -o y.npy
  stridewise conv x.npy w.npy --pads 0,1,0,1 --groups 32 -o y.npy
  stridewise conv photo.png edge.npy --pads same --pad-mode reflect -o edges.png)";

struct Arguments {
  std::string x;
  std::string w;
  std::optional<std::string> bias;
  std::string output;
  ConvParameters convolution;
  std::optional<DType> dtype;
};

Tensor as_type(const Tensor& tensor, DType dtype) {
  return tensor.dtype() == dtype ? tensor : convert(tensor, dtype);
}

ConvOperands read_operands(const Arguments& arguments, const Tensor& x, const Scalar& pad_value) {
  const Tensor w = formats::read_tensor(arguments.w, arguments.dtype).tensor;
  std::vector types = {x.dtype(), w.dtype()};

  std::optional<Tensor> bias;
  if (arguments.bias) {
    bias = formats::read_tensor(*arguments.bias, arguments.dtype).tensor;
    types.push_back(bias->dtype());
  }
  check_dtype_was_used(arguments.dtype, types);

  const DType dtype = conv_type(x, w, bias, pad_value);
  if (bias) {
    bias = as_type(*bias, dtype);
  }
  return {as_type(x, dtype), as_type(w, dtype), bias, arguments.convolution.groups()};
}

void run(const Arguments& arguments) {
  check_output(arguments.output);
  const auto [x, is_image] = formats::read_tensor(arguments.x, arguments.dtype);
  ConvOptions options = arguments.convolution.options_for(x.shape());
  ConvOperands operands = read_operands(arguments, x, options.pad_value);
  if (is_image) {
    operands = fit_to_image(std::move(operands));
  }

  options.groups = operands.groups;
  const Tensor result = conv(operands.x, operands.w, operands.bias, options);

  const bool keeps_16_bits = x.dtype() == DType::uint16 &&
                             formats::output_format(arguments.output) != formats::OutputFormat::npy;
  formats::write_tensor(arguments.output, keeps_16_bits ? as_type(result, DType::uint16) : result);
}

}  // namespace

Command conv_command() {
  const auto arguments = std::make_shared<Arguments>();

  std::vector<Parameter> parameters = {
      {"x", "FILE", "The input, [N, C, ...]: .npy, PNG or JPEG", store(arguments->x),
       /*required=*/true},
      {"w", "FILE", "The weights, [M, C / groups, ...]", store(arguments->w), /*required=*/true},
      output_parameter(arguments->output),
      {"--bias", "FILE", "One value to add to each output channel", store(arguments->bias)},
      dtype_parameter(arguments->dtype),
  };
  arguments->convolution.declare(parameters);

  return {
      .name = "conv",
      .summary = "Convolve a tensor or an image with weights",
      .parameters = std::move(parameters),
      .notes = notes,
      .run = [arguments] { run(*arguments); },
  };
}

}  // namespace stridewise::cli
