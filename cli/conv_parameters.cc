#include "conv_parameters.h"

#include <cctype>

#include "core/fail.h"
#include "shared_parameters.h"
#include "values.h"

namespace stridewise::cli {
namespace {

Pads pads_for(const std::vector<int64_t>& numbers, const Dims& shape) {
  const int64_t axes = shape.size() - 2;
  const int64_t count = std::ssize(numbers);

  if (axes < 1) {
    return 0;  // `conv` has the better message for such an input.
  }
  if (count == 1 || count == axes) {
    return {numbers.begin(), numbers.end()};
  }
  if (count != 2 * axes) {
    fail("--pads for shape ", shape, " takes one number, one for each spatial axis (", axes,
         "), or before,after for each (", 2 * axes, "); got ", count);
  }
  return pair_up(numbers);
}

}  // namespace

void ConvParameters::declare(std::vector<Parameter>& parameters) {
  const std::vector<Parameter> own = {
      {"--strides", "LIST", "The step between windows (default: 1)",
       store(options_.strides, parse_list)},
      {"--pads", "LIST",
       "The padding (default: 0). Also before,after for each axis,\n"
       "or same, same_lower or valid",
       [this](const std::string& text) { read_pads(text); }},
      {"--dilations", "LIST", "The step between taps (default: 1)",
       store(options_.dilations, parse_list)},
      {"--groups", "N", "How many groups the channels form (default: 1)",
       store(options_.groups, parse_integer)},
      {"--pad-mode", "MODE", "constant (default), reflect, symmetric, edge or wrap",
       store(options_.pad_mode, parse_pad_mode)},
      {"--pad-value", "NUMBER", "The fill of constant mode (default: 0)",
       store(options_.pad_value, parse_scalar)},
      {"--allow-empty", "", "Give an empty result if the kernel does not fit the input",
       [this](const std::string&) { options_.allow_empty = true; }},
      strict_parameter(options_.strict),
      threads_parameter(),
  };
  parameters.insert(parameters.end(), own.begin(), own.end());
}

ConvOptions ConvParameters::options_for(const Dims& input_shape) const {
  ConvOptions options = options_;
  options.pads = pads_for(pads_, input_shape);
  return options;
}

void ConvParameters::read_pads(const std::string& text) {
  if (!text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0) {
    options_.auto_pad = parse_auto_pad(text);
  } else {
    pads_ = parse_list(text);
  }
}

}  // namespace stridewise::cli
