#include <algorithm>
#include <cstdio>
#include <memory>

#include "command.h"
#include "core/fail.h"
#include "formats/text.h"
#include "model_inputs.h"
#include "model_outputs.h"
#include "ranking.h"
#include "shared_parameters.h"
#include "terminal.h"
#include "values.h"

namespace stridewise::cli {
namespace {

constexpr const char* notes =
    R"(Files go to the model's inputs in order, and NAME=FILE goes to the input of that name.

An image is stretched to the input's size and given its channels and layout. Its
values run from 0 to 1 (0 to 255 for uint8), and then become (value - mean) / std.
A picture of floats goes out on the scale that it came in on.

With none of -o, --top and --labels, a summary of each output is printed.

Examples:
  stridewise run model.onnx x.npy -o results
  stridewise run model.onnx image=photo.png mask=mask.npy -o results
  stridewise run upscaler.onnx photo.jpg -o large.png
  stridewise run resnet.onnx photo.jpg --labels labels.txt \
      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225)";

constexpr int64_t default_top = 5;

struct Arguments {
  std::string model;
  ModelOptions options;
  std::vector<std::string> inputs;
  std::optional<std::string> destination;
  ImageOptions image;
  std::optional<PixelRange> output_range;
  std::optional<int64_t> top;
  std::optional<std::string> labels;
};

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

// Returns what to print, which must wait until the progress line is gone.
std::string run(const Arguments& arguments) {
  Progress progress("Loading the model");
  const std::optional labels =
      arguments.labels ? std::optional(formats::read_lines(*arguments.labels)) : std::nullopt;
  const Model model(arguments.model, arguments.options);
  if (arguments.destination) {
    check_destination(*arguments.destination, model.outputs());
  }

  if (arguments.output_range && !is_picture(arguments.destination.value_or(""))) {
    fail("--output-range applies to a picture, but -o names no .png or .jpg file");
  }

  progress.update("Reading the inputs");
  auto [inputs, scale] = read_inputs(arguments.inputs, model.inputs(), arguments.image);
  if (arguments.output_range) {
    scale = PixelScale{{}, *arguments.output_range, scale ? scale->depth : DType::uint8};
  }

  progress.update("Running");
  const std::vector<Tensor> outputs = model.run(views_of(inputs));

  // Ranking can still refuse, so it comes before any file is written.
  std::string report;
  if (arguments.top || labels) {
    report = rank_classes(outputs, arguments.top.value_or(default_top), labels);
  } else if (!arguments.destination) {
    report = summarise(model.outputs(), outputs);
  }

  if (arguments.destination) {
    progress.update("Writing the outputs");
    write_outputs(*arguments.destination, model.outputs(), outputs, scale);
  }
  return report;
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<Arguments>();
  ImageOptions& image = arguments->image;

  std::vector<Parameter> parameters = {
      model_parameter(arguments->model),
      inputs_parameter(arguments->inputs),
      {"-o,--output", "DIR",
       "A folder for the outputs, each as NAME.npy; or a .npy,\n.png or .jpg file for the only one",
       store(arguments->destination, parse_destination)},
      {"--output-range", "LIST",
       "The values of black and white in a picture of floats,\nor of white alone (default: as in "
       "the input)",
       store(arguments->output_range, parse_output_range)},
      {"--top", "K", "Print the K highest scores (default with --labels: 5)",
       store(arguments->top, parse_count)},
      {"--labels", "FILE", "The names of the classes, one on each line", store(arguments->labels)},
      {"--mean", "LIST", "Subtracted from an image: one number, or one per channel",
       store(image.mean, parse_decimals)},
      {"--std", "LIST", "What the image is then divided by",
       store(image.deviation, parse_positive_decimals)},
      {"--range", "NUMBER", "The value of white before that (default: 1)",
       store(image.range, parse_range)},
      {"--size", "HxW", "An image's size if the model leaves it open (default: its own)",
       store(image.size, parse_size)},
      strict_parameter(arguments->options.strict),
      precision_parameter(arguments->options.precision),
      threads_parameter(),
  };

  return {
      .name = "run",
      .summary = "Run an ONNX network on tensors or images",
      .parameters = std::move(parameters),
      .notes = notes,
      .run = [arguments] { std::fputs(run(*arguments).c_str(), stdout); },
  };
}

}  // namespace stridewise::cli
