#include "stridewise/pad.h"

#include <memory>

#include "command.h"
#include "core/fail.h"
#include "formats/tensor_file.h"
#include "shared_parameters.h"
#include "values.h"

namespace stridewise::cli {
namespace {

constexpr const char* notes =
    R"(For an image, --pads is top,bottom,left,right. One number pads every side.

Examples:
  stridewise pad x.npy --pads 0,0,2,2 -o y.npy
  stridewise pad x.npy --pads -1,2 --value nan -o y.npy
  stridewise pad photo.png --pads 16,16,16,16 --mode reflect -o framed.png)";

struct Arguments {
  std::string x;
  std::string output;
  std::vector<int64_t> pads;
  PadOptions options;
  std::optional<DType> dtype;
};

Pads pads_for_image(const std::vector<int64_t>& numbers) {
  switch (numbers.size()) {
    case 1:
      return {0, 0, numbers[0], numbers[0]};
    case 4:
      return {0, 0, {numbers[0], numbers[1]}, {numbers[2], numbers[3]}};
    case 8:
      return pair_up(numbers);
    default:
      fail("--pads for an image takes 4 numbers (top,bottom,left,right), 1 for every side, or 8 ",
           "for all of [1, C, H, W]; got ", numbers.size());
  }
}

void run(const Arguments& arguments) {
  check_output(arguments.output);
  const auto [x, is_image] = formats::read_tensor(arguments.x, arguments.dtype);
  check_dtype_was_used(arguments.dtype, {x.dtype()});

  const Pads pads =
      is_image ? pads_for_image(arguments.pads) : pads_for_array(arguments.pads, x.shape());
  formats::write_tensor(arguments.output, pad(x, pads, arguments.options));
}

}  // namespace

Command pad_command() {
  const auto arguments = std::make_shared<Arguments>();

  std::vector<Parameter> parameters = {
      {"x", "FILE", "The input: .npy, PNG or JPEG", store(arguments->x), /*required=*/true},
      output_parameter(arguments->output),
      pads_parameter(arguments->pads),
      mode_parameter(arguments->options.mode),
      value_parameter(arguments->options.value),
      dtype_parameter(arguments->dtype),
      threads_parameter(),
  };

  return {
      .name = "pad",
      .summary = "Pad or crop a tensor or an image",
      .parameters = std::move(parameters),
      .notes = notes,
      .run = [arguments] { run(*arguments); },
  };
}

}  // namespace stridewise::cli
