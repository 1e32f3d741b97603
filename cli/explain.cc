#include "stridewise/explain.h"

#include <cstdio>
#include <memory>
#include <utility>

#include "command.h"
#include "command_line.h"
#include "conv_parameters.h"
#include "core/fail.h"
#include "formats/output_file.h"
#include "formats/tensor_file.h"
#include "model_inputs.h"
#include "shared_parameters.h"
#include "values.h"

namespace stridewise::cli {
namespace {

constexpr const char* model_notes =
    R"(A network is planned, not run. A size that depends on an input's values is unknown unless a
file gives them.

Examples:
  stridewise explain model.onnx --shape 8,3,224,224 --svg network.svg
  stridewise explain conv --help)";

constexpr const char* conv_notes = R"(Examples:
  stridewise explain conv --input 1,2,5,5 --weight 4,2,3,3 --strides 2 --pads 1 --dilations 2
  stridewise explain conv --input 1x4x5x5 --weight 6x2x3x3 --groups 2 --pads 1 --at 0,4,0,0
  stridewise explain conv --input 1,1,4 --weight 1,1,3 --pads 1 --zero-point 128 --at 0)";

constexpr const char* pad_notes = R"(Examples:
  stridewise explain pad --input 2,3 --pads 1,1,2,-1 --mode reflect --at 0,0)";

constexpr const char* view_notes = R"(Examples:
  stridewise explain view --shape 3,2 --strides 1,6 --offset 2 --storage 4,6 --at 2,1)";

// The form that an explanation is wanted in.
struct Forms {
  void declare(std::vector<Parameter>& parameters) {
    const auto read_svg = [this](const std::string& path) {
      if (!path.empty() && !formats::has_extension(path, ".svg")) {
        fail("expected a file that ends in .svg, or nothing for standard output; got '", path, "'");
      }
      svg = path;
    };
    parameters.push_back({"--json", "", "Print JSON instead of text", set(json)});
    parameters.push_back({.names = "--svg",
                          .value_name = "[FILE]",
                          .help = "Save the picture, or print it instead of text",
                          .read = read_svg,
                          .has_optional_value = true});
  }

  void deliver(const Explanation& explanation) const {
    const bool prints_svg = svg && svg->empty();
    if (prints_svg && json) {
      throw UsageError("--json and --svg cannot both print; give --svg a file");
    }
    if (svg && !prints_svg) {
      with_context(*svg, [&] { formats::write_file(*svg, {explanation.svg}); });
    }
    std::fputs((prints_svg ? explanation.svg
                : json     ? explanation.json
                           : explanation.text)
                   .c_str(),
               stdout);
  }

  bool json = false;
  std::optional<std::string> svg;
};

// What the three subcommands share: a tensor, and a coordinate to look at.
struct Subject {
  void declare(std::vector<Parameter>& parameters, const std::string& strides_name) {
    const std::vector<Parameter> own = {
        {strides_name, "LIST", "The input's strides, in elements (default: row-major)",
         store(x.strides, parse_dims)},
        {"--offset", "N", "The address of its first element (default: 0)",
         store(x.offset, parse_integer)},
        {"--dtype", "TYPE", "Its element type (default: float32)", store(dtype, parse_dtype)},
        {"--at", "LIST", "A coordinate of the result, to trace back to the input",
         store(at, parse_dims)}};
    parameters.insert(parameters.end(), own.begin(), own.end());
    forms.declare(parameters);
  }

  TensorInfo input(DType default_dtype = DType::float32) const {
    return {x.shape, dtype.value_or(default_dtype), x.strides, x.offset};
  }

  TensorInfo x;
  std::optional<DType> dtype;
  std::optional<Dims> at;
  Forms forms;
};

Parameter shape_parameter(std::string names, std::string help, Dims& shape) {
  return {std::move(names), "LIST", std::move(help), store(shape, parse_dims), /*required=*/true};
}

int32_t parse_zero_point(const std::string& text) {
  return Scalar(parse_integer(text)).as<int32_t>();
}

Command conv_subcommand() {
  struct Arguments : Subject {
    Dims weight_shape;
    ConvParameters convolution;
    std::optional<int32_t> zero_point;
  };
  const auto arguments = std::make_shared<Arguments>();

  std::vector<Parameter> parameters = {
      shape_parameter("--input", "The input's shape: N,C,...", arguments->x.shape),
      shape_parameter("--weight", "The weights' shape: M,C/groups,...", arguments->weight_shape),
      {"--zero-point", "N", "The code that pads an 8-bit input, and makes that the default",
       store(arguments->zero_point, parse_zero_point)}};
  arguments->convolution.declare(parameters);
  arguments->declare(parameters, "--input-strides");

  const auto run = [arguments] {
    const std::optional<int32_t> zero_point = arguments->zero_point;
    const TensorInfo x = arguments->input(!zero_point      ? DType::float32
                                          : zero_point < 0 ? DType::int8
                                                           : DType::uint8);
    const TensorInfo w = {arguments->weight_shape, x.dtype == DType::uint8 ? DType::int8 : x.dtype};

    ConvOptions options = arguments->convolution.options_for(x.shape);
    options.quantization.x_zero_point = zero_point.value_or(0);
    arguments->forms.deliver(explain_conv(x, w, options, arguments->at));
  };
  return {"conv", "Output sizes, taps and costs of a convolution", parameters, conv_notes, run};
}

Command pad_subcommand() {
  struct Arguments : Subject {
    std::vector<int64_t> pads;
    PadOptions options;
  };
  const auto arguments = std::make_shared<Arguments>();

  std::vector<Parameter> parameters = {
      shape_parameter("--input,--shape", "The input's shape", arguments->x.shape),
      pads_parameter(arguments->pads), mode_parameter(arguments->options.mode),
      value_parameter(arguments->options.value)};
  arguments->declare(parameters, "--input-strides");

  const auto run = [arguments] {
    const Pads pads = pads_for_array(arguments->pads, arguments->x.shape);
    arguments->forms.deliver(
        explain_pad(arguments->input(), pads, arguments->options, arguments->at));
  };
  return {"pad", "Where each element of a padded tensor comes from", parameters, pad_notes, run};
}

Command view_subcommand() {
  struct Arguments : Subject {
    std::optional<Dims> storage;
  };
  const auto arguments = std::make_shared<Arguments>();

  std::vector<Parameter> parameters = {
      shape_parameter("--shape,--input", "The view's shape", arguments->x.shape),
      {"--storage", "LIST", "The storage's shape or size (default: just enough)",
       store(arguments->storage, parse_dims)}};
  arguments->declare(parameters, "--strides");

  const auto run = [arguments] {
    arguments->forms.deliver(explain_view(arguments->input(), arguments->storage, arguments->at));
  };
  return {"view", "Which cells of its storage a strided view covers", parameters, view_notes, run};
}

}  // namespace

Command explain_command() {
  struct Arguments {
    std::string model;
    ModelOptions options;
    std::vector<std::string> inputs;
    std::vector<std::string> shapes;
    Forms forms;
  };
  const auto arguments = std::make_shared<Arguments>();

  std::vector<Parameter> parameters = {model_parameter(arguments->model),
                                       inputs_parameter(arguments->inputs),
                                       shapes_parameter(arguments->shapes),
                                       strict_parameter(arguments->options.strict),
                                       precision_parameter(arguments->options.precision),
                                       threads_parameter()};
  parameters.front().required = false;  // A subcommand may stand in its place.
  arguments->forms.declare(parameters);

  const auto run = [arguments] {
    if (arguments->model.empty()) {
      throw UsageError("explain needs conv, pad, view or an ONNX file", "stridewise explain");
    }
    if (!arguments->forms.svg.value_or("").empty()) {
      check_output(*arguments->forms.svg);
    }
    const Model model(arguments->model, arguments->options);
    if (arguments->inputs.empty()) {
      // With no data to make up, the inputs may be larger than memory.
      arguments->forms.deliver(
          model.explain_shapes(input_shapes(arguments->shapes, model.inputs())));
      return;
    }
    read_or_make_up_inputs(arguments->inputs, arguments->shapes, model.inputs())
        .feed(model, made_up_remedy, [&](const Model::Inputs& inputs) {
          arguments->forms.deliver(model.explain(inputs));
        });
  };

  return {
      .name = "explain",
      .summary = "Show the working of a convolution, a pad, a view or a network",
      .parameters = std::move(parameters),
      .notes = model_notes,
      .run = run,
      .subcommands = {conv_subcommand(), pad_subcommand(), view_subcommand()},
  };
}

}  // namespace stridewise::cli
