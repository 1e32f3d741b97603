#include "shared_parameters.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "formats/tensor_file.h"
#include "stridewise/runtime.h"
#include "values.h"

namespace stridewise::cli {

Parameter output_parameter(std::string& path) {
  const auto read = [&path](const std::string& text) {
    formats::output_format(text);  // Refuses an unknown one before any work is done.
    path = text;
  };
  return {"-o,--output", "FILE", "The result, as .npy, .png or .jpg", read, /*required=*/true};
}

void check_output(const std::string& path) {
  with_context(path, [&] { formats::check_writable(path); });
}

Parameter model_parameter(std::string& path) {
  return {"model", "FILE", "The network, as ONNX", store(path), /*required=*/true};
}

Parameter inputs_parameter(std::vector<std::string>& inputs) {
  return {.names = "inputs",
          .value_name = "[NAME=]FILE",
          .help = "Its inputs: .npy, .pb, PNG or JPEG",
          .read = append_to(inputs),
          .repeats = true};
}

Parameter shapes_parameter(std::vector<std::string>& shapes) {
  return {.names = "--shape",
          .value_name = "[NAME=]LIST",
          .help = "The shape of an input that has no file; once for each",
          .read = append_to(shapes),
          .repeats = true};
}

Parameter pads_parameter(std::vector<int64_t>& pads) {
  return {"--pads", "LIST", "before,after for each axis; a negative number crops",
          store(pads, parse_list), /*required=*/true};
}

Parameter mode_parameter(PadMode& mode) {
  return {"--mode", "MODE", "constant (default), reflect, symmetric, edge or wrap",
          store(mode, parse_pad_mode)};
}

Parameter value_parameter(Scalar& value) {
  return {"--value", "NUMBER", "The fill of constant mode (default: 0)",
          store(value, parse_scalar)};
}

Parameter precision_parameter(DType& precision) {
  return {"--precision", "TYPE", "float32 (default), or bfloat16 to round the operands of layers",
          store(precision, parse_dtype)};
}

Parameter strict_parameter(bool& strict) {
  return {"--strict", "", "Use no transform algorithm, such as Winograd's", set(strict)};
}

Parameter threads_parameter() {
  const auto read = [](const std::string& text) {
    const int64_t count = parse_integer(text);
    if (!std::in_range<int>(count)) {
      fail(count, " is out of range");
    }
    set_num_threads(static_cast<int>(count));
  };
  return {"--threads", "N", "The most threads to use (default: all that are allowed)", read};
}

Parameter dtype_parameter(std::optional<DType>& dtype) {
  return {"--dtype", "TYPE",
          "What the unsigned codes in a .npy file stand for: bfloat16,\n"
          "hifloat8, float8_e5m2, float8_e4m3fn, float8_e8m0,\n"
          "float4_e2m1, float4_e1m2, int4 or uint4",
          store(dtype, parse_dtype)};
}

void check_dtype_was_used(std::optional<DType> dtype, const std::vector<DType>& input_types) {
  if (dtype && std::ranges::count(input_types, *dtype) == 0) {
    fail("--dtype ", *dtype, " fits no input; x holds ", input_types.front(),
         ". The option converts nothing: it names the type of unsigned codes of the same width, ",
         "for types that .npy cannot name");
  }
}

}  // namespace stridewise::cli
