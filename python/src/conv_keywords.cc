#include "conv_keywords.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "arguments.h"
#include "array.h"
#include "core/fail.h"
#include "core/names.h"
#include "objects.h"

namespace stridewise::python {
namespace {

template <class Number>
Number to_number(nb::handle object, std::string_view name) {
  const Scalar value = to_scalar(object, name);
  return with_context(name, [&] { return value.as<Number>(); });
}

// One number, a sequence of them or None.
template <class Number>
std::vector<Number> to_numbers(nb::handle object, std::string_view name) {
  std::vector<Number> numbers;
  if (!object.is_none()) {
    for (const nb::handle entry : to_entries(object)) {
      numbers.push_back(to_number<Number>(entry, name));
    }
  }
  return numbers;
}

size_t parameter_count(const NamedActivation& named) {
  return named.parameters.size() - std::ranges::count(named.parameters, "");
}

// As in 'relu', or ('leaky_relu', slope).
std::string form_of(const NamedActivation& named) {
  std::string form = concatenate("'", named.name, "'");
  for (size_t index = 0; index < parameter_count(named); ++index) {
    form += concatenate(", ", named.parameters[index]);
  }
  return parameter_count(named) == 0 ? form : concatenate("(", form, ")");
}

nb::object activation_to_python(const Activation& activation) {
  for (const NamedActivation& named : named_activations) {
    if (named.activation.kind == activation.kind) {
      const nb::object full = nb::make_tuple(named.name, activation.alpha, activation.beta);
      return full[nb::slice(1 + parameter_count(named))];
    }
  }
  return nb::none();
}

// As in ONNX, a zero point that has a type of its own gives it to the result.
DType to_result_type(const QuantizationKeywords& keywords) {
  if (keywords.y_dtype.is_none()) {
    const DType given = to_scalar(keywords.y_zero_point, "y_zero_point").dtype();
    return given == DType::int8 ? DType::int8 : DType::uint8;
  }

  // np.int8, np.dtype("int8"), torch.int8 and "int8" all end in the name.
  const std::string text = text_of(nb::getattr(keywords.y_dtype, "__name__", keywords.y_dtype));
  return with_context("y_dtype", [&] { return parse_dtype(text.substr(text.rfind('.') + 1)); });
}

Quantization to_quantization(const QuantizationKeywords& keywords) {
  Quantization quantization = {
      .x_zero_point = to_number<int32_t>(keywords.x_zero_point, "x_zero_point"),
      .w_zero_points = to_numbers<int32_t>(keywords.w_zero_point, "w_zero_point"),
      .x_scale = to_number<float>(keywords.x_scale, "x_scale"),
      .w_scales = to_numbers<float>(keywords.w_scale, "w_scale"),
      .y_zero_point = to_number<int32_t>(keywords.y_zero_point, "y_zero_point"),
      .y_dtype = to_result_type(keywords),
      .residual_scale = to_number<float>(keywords.residual_scale, "residual_scale"),
      .residual_zero_point =
          to_number<int32_t>(keywords.residual_zero_point, "residual_zero_point")};

  if (!keywords.x_padding.is_none()) {
    quantization.x_padding = to_number<int32_t>(keywords.x_padding, "x_padding");
  }
  if (!keywords.y_scale.is_none()) {
    quantization.y_scale = to_number<float>(keywords.y_scale, "y_scale");
  } else if (!keywords.y_dtype.is_none()) {
    fail("y_dtype is the type of a requantised result, which needs y_scale");
  }
  return quantization;
}

// The keywords that every convolution has.
template <class Options, class Keywords>
Options common_options(const Keywords& keywords) {
  Options options;
  options.strides = to_dims(keywords.strides, "strides");
  if (nb::isinstance<nb::str>(keywords.pads)) {
    options.auto_pad = parse_auto_pad(to_text(keywords.pads, "pads"));
  } else {
    options.pads = to_pads(keywords.pads, "pads");
  }
  options.dilations = to_dims(keywords.dilations, "dilations");
  options.groups = to_integer(keywords.groups, "groups");
  return options;
}

template <class Window>
auto layer_options(const LayerKeywords<Window>& keywords) {
  auto options = to_options(keywords.window);
  options.activation = to_activation(keywords.activation);
  options.quantization = to_quantization(keywords.quantization);
  options.strict = to_flag(keywords.strict, "strict");
  return options;
}

nb::object pads_to_python(const Pads& pads, AutoPad auto_pad) {
  switch (auto_pad) {
    case AutoPad::valid:
      return nb::str("valid");
    case AutoPad::same_upper:
      return nb::str("same_upper");
    case AutoPad::same_lower:
      return nb::str("same_lower");
    case AutoPad::none:
      break;
  }

  nb::list pairs;
  for (const Padding& padding : pads) {
    pairs.append(nb::make_tuple(padding.before, padding.after));
  }
  return pairs;
}

nb::dict quantization_keywords(const Quantization& quantization) {
  nb::dict keywords;
  keywords["x_scale"] = quantization.x_scale;
  keywords["x_zero_point"] = quantization.x_zero_point;
  keywords["w_scale"] = tuple_of(quantization.w_scales);
  keywords["w_zero_point"] = tuple_of(quantization.w_zero_points);
  keywords["y_zero_point"] = quantization.y_zero_point;
  keywords["residual_scale"] = quantization.residual_scale;
  keywords["residual_zero_point"] = quantization.residual_zero_point;
  if (quantization.x_padding) {
    keywords["x_padding"] = *quantization.x_padding;
  }
  if (quantization.y_scale) {
    keywords["y_scale"] = *quantization.y_scale;
    keywords["y_dtype"] = to_string(quantization.y_dtype);
  }
  return keywords;
}

template <class Options>
nb::dict common_keywords(const Options& options) {
  nb::dict keywords = quantization_keywords(options.quantization);
  keywords["strides"] = tuple_of(options.strides);
  keywords["pads"] = pads_to_python(options.pads, options.auto_pad);
  keywords["dilations"] = tuple_of(options.dilations);
  keywords["groups"] = options.groups;
  keywords["activation"] = activation_to_python(options.activation);
  keywords["strict"] = options.strict;
  return keywords;
}

}  // namespace

Activation to_activation(nb::handle object) {
  if (object.is_none()) {
    return {};
  }

  const nb::list entries = to_entries(object);
  const std::string_view name = to_text(entries.empty() ? object : entries[0], "activation");
  const NamedActivation& named = find_by_name(named_activations, name, "activation");
  if (entries.size() != 1 + parameter_count(named)) {
    fail("activation: expected ", form_of(named), ", got ", text_of(nb::repr(object)));
  }

  Activation activation = named.activation;
  if (entries.size() > 1) {
    activation.alpha = to_number<float>(entries[1], "activation");
  }
  if (entries.size() > 2) {
    activation.beta = to_number<float>(entries[2], "activation");
  }
  return activation;
}

ConvOptions to_options(const ConvWindowKeywords& keywords) {
  auto options = common_options<ConvOptions>(keywords);
  options.pad_mode = parse_pad_mode(to_text(keywords.pad_mode, "pad_mode"));
  options.pad_value = to_scalar(keywords.pad_value, "pad_value");
  options.allow_empty = to_flag(keywords.allow_empty, "allow_empty");
  return options;
}

ConvTransposeOptions to_options(const TransposedWindowKeywords& keywords) {
  auto options = common_options<ConvTransposeOptions>(keywords);
  options.output_padding = to_dims(keywords.output_padding, "output_padding");
  return options;
}

ConvOptions to_options(const ConvKeywords& keywords) {
  return layer_options(keywords);
}

ConvTransposeOptions to_options(const ConvTransposeKeywords& keywords) {
  return layer_options(keywords);
}

nb::dict to_keywords(const ConvOptions& options) {
  const DType fill_type = options.pad_value.dtype();

  nb::dict keywords = common_keywords(options);
  keywords["pad_mode"] = to_string(options.pad_mode);
  keywords["pad_value"] =
      to_python(Tensor::full({}, options.pad_value, fill_type), fill_type, Framework::numpy);
  keywords["allow_empty"] = options.allow_empty;
  return keywords;
}

nb::dict to_keywords(const ConvTransposeOptions& options) {
  nb::dict keywords = common_keywords(options);
  keywords["output_padding"] = tuple_of(options.output_padding);
  return keywords;
}

}  // namespace stridewise::python
