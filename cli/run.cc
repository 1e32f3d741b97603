#include <algorithm>
#include <memory>

#include "command.h"
#include "command_line.h"
#include "core/fail.h"
#include "formats/tensor_file.h"
#include "run_job.h"
#include "shared_parameters.h"
#include "values.h"

namespace stridewise::cli {
namespace {

constexpr const char* notes =
    R"(Files go to the model's inputs in order, and NAME=FILE goes to the input of that name.
Several files for one input, or a folder, are run one after another.

An image is stretched to the input's size, unless --resize or --crop is given, and gets
its channels and layout. Its values run from 0 to 1 (0 to 255 for uint8), and then become
(value - mean) / std. A picture of floats goes out on the scale that it came in on.

With none of -o, --top, --labels and --softmax, a summary of each output is printed.

Examples:
  stridewise run model.onnx x.npy -o results
  stridewise run model.onnx image=photo.png mask=mask.npy -o results
  stridewise run upscaler.onnx photo.jpg -o large.png
  stridewise run upscaler.onnx photos -o large --format jpg
  stridewise run resnet.onnx photos --resize 256 --crop 224 --softmax --json \
      --labels labels.txt --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225)";

constexpr int64_t default_top = 5;

std::string parse_extension(const std::string& text) {
  std::string extension = text.starts_with('.') ? text : "." + text;
  if (extension.find_first_of("./", 1) != std::string::npos ||
      !formats::format_named_by("any" + extension)) {
    fail("expected npy, png or jpg, got '", text, "'");
  }
  return extension;
}

std::string parse_destination(const std::string& text) {
  if (text.empty()) {
    fail("the name is empty");
  }
  return text;
}

std::vector<double> parse_positive_decimals(std::string_view text) {
  std::vector<double> numbers = parse_decimals(text);
  if (std::ranges::min(numbers) <= 0) {
    fail("expected numbers above zero, got '", text, "'");
  }
  return numbers;
}

double parse_range(std::string_view text) {
  const std::vector<double> numbers = parse_positive_decimals(text);
  if (numbers.size() != 1) {
    fail("expected one number, the value of white, got '", text, "'");
  }
  return numbers[0];
}

PixelRange parse_output_range(std::string_view text) {
  const std::vector<double> numbers = parse_decimals(text);
  const PixelRange range = {numbers.size() > 1 ? numbers[0] : 0, numbers.back()};
  if (numbers.size() > 2 || range.black == range.white) {
    fail("expected the value of white, or those of black and white as in -1,1; got '", text, "'");
  }
  return range;
}

std::vector<int64_t> parse_size(std::string_view text) {
  std::vector<int64_t> size = parse_list(text);
  if (size.size() > 2 || std::ranges::min(size) < 1) {
    fail("expected a height and a width, as in 480x640, or one number for both; got '", text, "'");
  }
  return size;
}

void run(RunArguments arguments) {
  const ImageOptions& image = arguments.image;
  if (!image.size.empty() && !(image.resize.empty() && image.crop.empty())) {
    throw UsageError(
        "--size stretches the whole picture, so it goes with neither --resize nor --crop",
        "stridewise run");
  }
  if (arguments.extension && !arguments.destination) {
    throw UsageError("--format needs a folder from -o", "stridewise run");
  }

  if (arguments.labels || (arguments.softmax && !arguments.destination)) {
    arguments.top = arguments.top.value_or(default_top);
  }
  run_job(arguments);
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  ImageOptions& image = arguments->image;

  std::vector<Parameter> parameters = {
      model_parameter(arguments->model),
      inputs_parameter(arguments->inputs),
      {"-o,--output", "DIR",
       "A folder for the outputs; or a .npy, .png or .jpg file\nfor the only one",
       store(arguments->destination, parse_destination)},
      {"--format", "TYPE", "Of the files in that folder: npy (default), png or jpg",
       store(arguments->extension, parse_extension)},
      {.names = "--select",
       .value_name = "NAME",
       .help = "Compute this output alone; once for each that is wanted",
       .read = append_to(arguments->selected),
       .repeats = true},
      {"--output-range", "LIST",
       "The values of black and white in a picture of floats,\nor of white alone (default: as in "
       "the input)",
       store(arguments->output_range, parse_output_range)},
      {"--top", "K", "Print the K highest scores (default with --labels: 5)",
       store(arguments->top, parse_count)},
      {"--labels", "FILE", "The names of the classes, one on each line", store(arguments->labels)},
      {"--softmax", "", "Turn the scores into probabilities", set(arguments->softmax)},
      {"--json", "", "Print a line of JSON for each item", set(arguments->json)},
      {"--mean", "LIST", "Subtracted from an image: one number, or one per channel",
       store(image.mean, parse_decimals)},
      {"--std", "LIST", "What the image is then divided by",
       store(image.deviation, parse_positive_decimals)},
      {"--range", "NUMBER", "The value of white before that (default: 1)",
       store(image.range, parse_range)},
      {"--size", "HxW", "An image's size if the model leaves it open (default: its own)",
       store(image.size, parse_size)},
      {"--resize", "N", "Scale an image's shorter side to N, or both to HxW, and\nthen crop it",
       store(image.resize, parse_size)},
      {"--crop", "HxW", "Keep this much of its centre (default: the input's size)",
       store(image.crop, parse_size)},
      strict_parameter(arguments->options.strict),
      precision_parameter(arguments->options.precision),
      threads_parameter(),
  };

  return {
      .name = "run",
      .summary = "Run an ONNX network on tensors or images",
      .parameters = std::move(parameters),
      .notes = notes,
      .run = [arguments] { run(*arguments); },
  };
}

}  // namespace stridewise::cli
