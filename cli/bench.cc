#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <random>

#include "command.h"
#include "core/fail.h"
#include "formats/convert.h"
#include "layer_table.h"
#include "model_inputs.h"
#include "shared_parameters.h"
#include "stridewise/runtime.h"
#include "terminal.h"
#include "values.h"

namespace stridewise::cli {
namespace {

constexpr const char* notes =
    R"(Times are medians, after one run to warm up. A row is one step after fusion.

An input with no file gets random numbers from 0 to 1, or zeros if it holds integers.
A dynamic first axis is 1 unless --shape says otherwise; other dynamic axes need it.

Examples:
  stridewise bench model.onnx
  stridewise bench model.onnx --shape 8,3,224,224 --threads 1
  stridewise bench model.onnx pads=pads.npy --shape image=1,3,480,640)";

using Clock = std::chrono::steady_clock;

struct Arguments {
  std::string model;
  ModelOptions options;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  std::optional<int64_t> runs;
};

Dims default_shape(const Port& input) {
  Dims shape;
  for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) {
    shape.push_back(dimension.size.value_or(shape.empty() ? 1 : -1));
  }
  if (!input.shape || std::ranges::count(shape, -1) > 0) {
    fail("the shape of ", input, " is dynamic; give it with --shape ", input.name, "=LIST");
  }
  return shape;
}

// Integers are often indices or sizes, for which zero is the likeliest to be valid.
Tensor made_up_input(const Dims& shape, DType dtype) {
  if (!formats::is_arithmetic_float(dtype)) {
    return Tensor::full(shape, Scalar::from_code(dtype, 0), dtype);
  }

  const Tensor values = Tensor::empty(shape);
  std::minstd_rand generator;
  std::generate_n(static_cast<float*>(values.data()), values.size(),
                  [&] { return std::uniform_real_distribution<float>()(generator); });
  return formats::convert(values, dtype);
}

NamedTensors gather_inputs(const Arguments& arguments, const Model& model) {
  NamedTensors tensors = read_inputs(arguments.inputs, model.inputs());
  std::vector<Port> others = model.inputs();
  std::erase_if(others, [&](const Port& input) { return tensors.contains(input.name); });

  with_context("--shape", [&] {
    for (const auto& [name, text] : bind_to_inputs(arguments.shapes, others)) {
      const Port& input = *std::ranges::find(others, name, &Port::name);
      tensors.emplace(name, made_up_input(parse_list(text), input.dtype));
    }
  });

  for (const Port& input : others) {
    if (!tensors.contains(input.name)) {
      tensors.emplace(input.name, made_up_input(default_shape(input), input.dtype));
    }
  }
  return tensors;
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

bool wants_more(const Arguments& arguments, int64_t runs, Clock::time_point start) {
  constexpr int64_t fewest = 3;
  constexpr int64_t most = 1000;
  constexpr double seconds = 2;
  return arguments.runs ? runs < *arguments.runs
                        : runs < fewest || (runs < most && seconds_since(start) < seconds);
}

// Returns what to print, which must wait until the progress line is gone.
std::string bench(const Arguments& arguments) {
  Progress progress("Loading the model");
  const Model model(arguments.model, arguments.options);
  const NamedTensors tensors = gather_inputs(arguments, model);
  const Model::Inputs inputs = views_of(tensors);

  progress.update("Warming up");
  std::vector<LayerProfile> layers = model.profile(inputs);

  // Plain runs alternate with profiled ones, to show what the steps' own clocks miss.
  std::vector<double> run_times;
  std::vector<std::vector<double>> layer_times(layers.size());
  for (const auto start = Clock::now(); wants_more(arguments, std::ssize(run_times), start);) {
    progress.update(concatenate("Run ", run_times.size() + 1,
                                arguments.runs ? concatenate(" of ", *arguments.runs) : ""));

    const auto run_start = Clock::now();
    model.run(inputs);
    run_times.push_back(seconds_since(run_start));

    const std::vector<LayerProfile> sample = model.profile(inputs);
    for (size_t index = 0; index < layers.size(); ++index) {
      layer_times[index].push_back(sample.at(index).seconds);
    }
  }

  for (size_t index = 0; index < layers.size(); ++index) {
    layers[index].seconds = median(layer_times[index]);
  }
  return fmt::format(
      "{}\nwhole run: {:.3f} ms (fastest {:.3f})\nruns: {}\nthreads: {}\ninstruction set: {}\n",
      layer_table(layers), 1e3 * median(run_times), 1e3 * std::ranges::min(run_times),
      run_times.size(), num_threads(), instruction_set());
}

}  // namespace

Command bench_command() {
  const auto arguments = std::make_shared<Arguments>();

  std::vector<Parameter> parameters = {
      model_parameter(arguments->model),
      inputs_parameter(arguments->inputs),
      {.names = "--shape",
       .value_name = "[NAME=]LIST",
       .help = "The shape of an input that has no file; once for each",
       .read = append_to(arguments->shapes),
       .repeats = true},
      {"--runs", "N", "How many runs to time (default: two seconds' worth)",
       store(arguments->runs, parse_count)},
      strict_parameter(arguments->options.strict),
      threads_parameter(),
  };

  return {
      .name = "bench",
      .summary = "Time each layer of an ONNX network",
      .parameters = std::move(parameters),
      .notes = notes,
      .run = [arguments] { fmt::print("{}", bench(*arguments)); },
  };
}

}  // namespace stridewise::cli
