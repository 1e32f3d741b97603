#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "command.h"
#include "core/fail.h"
#include "explain/json.h"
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

using explain::Json;
using Clock = std::chrono::steady_clock;

struct Arguments {
  std::string model;
  ModelOptions options;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  std::optional<int64_t> runs;
  bool json = false;
};

struct Timings {
  std::vector<LayerProfile> layers;  // Each with its median time.
  std::vector<double> runs;
};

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

std::string float_layers(const std::vector<LayerProfile>& layers) {
  std::string text;
  for (const LayerProfile& layer : layers) {
    if (!layer.why_float.empty()) {
      text += fmt::format("{} stays in floats: {}\n", layer.name, layer.why_float);
    }
  }
  return text;
}

Timings measure(const Arguments& arguments) {
  Progress progress("Loading the model");
  const Model model(arguments.model, arguments.options);
  const InputFiles files =
      read_or_make_up_inputs(arguments.inputs, arguments.shapes, model.inputs());
  const Model::Inputs inputs = views_of(files.tensors);

  progress.update("Warming up");
  std::vector<LayerProfile> layers;
  files.feed(model, made_up_remedy,
             [&](const Model::Inputs& views) { layers = model.profile(views); });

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
  return {layers, run_times};
}

std::string as_text(const Timings& timings) {
  const auto& [layers, runs] = timings;
  return fmt::format(
      "{}\n{}whole run: {:.3f} ms (fastest {:.3f})\nruns: {}\nthreads: {}\ninstruction set: {}\n",
      layer_table(layers), float_layers(layers), 1e3 * median(runs), 1e3 * std::ranges::min(runs),
      runs.size(), num_threads(), instruction_set());
}

std::string as_json(const Timings& timings) {
  Json::List steps;
  for (const LayerProfile& layer : timings.layers) {
    steps.push_back(Json::object({{"name", layer.name},
                                  {"type", layer.type},
                                  {"output_shape", layer.output_shape},
                                  {"algorithm", layer.algorithm},
                                  {"operations", layer.operations},
                                  {"seconds", Json::real(layer.seconds)},
                                  {"why_float", layer.why_float}}));
  }
  const Json whole = Json::object({{"seconds", Json::real(median(timings.runs))},
                                   {"fastest_seconds", Json::real(std::ranges::min(timings.runs))},
                                   {"runs", timings.runs.size()},
                                   {"threads", num_threads()},
                                   {"instruction_set", instruction_set()},
                                   {"steps", Json::list(steps)}});
  return whole.line() + "\n";
}

void bench(const Arguments& arguments) {
  const Timings timings = measure(arguments);
  fmt::print("{}", arguments.json ? as_json(timings) : as_text(timings));
}

}  // namespace

Command bench_command() {
  const auto arguments = std::make_shared<Arguments>();

  std::vector<Parameter> parameters = {
      model_parameter(arguments->model),
      inputs_parameter(arguments->inputs),
      shapes_parameter(arguments->shapes),
      {"--runs", "N", "How many runs to time (default: two seconds' worth)",
       store(arguments->runs, parse_count)},
      {"--json", "", "Print one line of JSON instead of the table", set(arguments->json)},
      strict_parameter(arguments->options.strict),
      precision_parameter(arguments->options.precision),
      threads_parameter(),
  };

  return {
      .name = "bench",
      .summary = "Time each layer of an ONNX network",
      .parameters = std::move(parameters),
      .notes = notes,
      .run = [arguments] { bench(*arguments); },
  };
}

}  // namespace stridewise::cli
