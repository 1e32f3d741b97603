// Every convolution algorithm on every forward layer that it accepts, in both layouts. Each case
// shows the cycles that the algorithm predicts, and whether the cost model would choose it.

#include "cases.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "ops/conv/layer.h"
#include "runtime/memory.h"
#include "workloads.h"

namespace stridewise::bench {
namespace {

struct Layer {
  DType dtype;
  Dims input_shape;
  Tensor w;
  ConvOptions options;
};

Layer read_layer(const Workload& workload) {
  const auto number = [&](const char* column) { return int64_t{std::stoi(workload.at(column))}; };
  const DType dtype = parse_dtype(workload.at("dtype"));
  const Dims input_shape = parse_dims(workload.at("input"));

  Dims weight_shape = {number("filters"), input_shape[1] / number("groups")};
  for (const int64_t taps : parse_dims(workload.at("kernel"))) {
    weight_shape.push_back(taps);
  }

  ConvOptions options = {.strides = number("stride"),
                         .pads = number("pad"),
                         .dilations = number("dilation"),
                         .groups = number("groups")};
  if (is_floating_point(dtype)) {
    return {dtype, input_shape, random_weights(weight_shape, dtype), options};
  }
  options.quantization = {.x_zero_point = 120, .y_scale = 1000.0F, .y_zero_point = 128};
  return {dtype, input_shape, Tensor::full(weight_shape, 1, DType::int8), options};
}

void run_forced(benchmark::State& state, const Layer& layer, const ConvSpecs& specs, Layout layout,
                const ConvAlgorithm* algorithm) {
  const ConvLayer forced(layer.w, {}, layer.options, WeightUse::repeated, algorithm);
  const Tensor x = Tensor::full(specs.x.shape, 1, specs.x.dtype, layout);
  const Tensor out = Tensor::empty(specs.out.shape, specs.out.dtype, layout);
  const std::shared_ptr<const ConvPlan> plan = forced.plan(specs);
  const Buffer scratch(plan->scratch_bytes());

  const auto run = [&] { plan->run(ConvOperands::of(x, out), scratch.data()); };
  run();  // Faults the pages in.
  for ([[maybe_unused]] auto iteration : state) {
    run();
  }

  state.counters["operations"] = {forced.operations(x.shape(), forced.output_shape(x.shape())),
                                  benchmark::Counter::kIsIterationInvariantRate};
  state.counters["predicted"] = *algorithm->cost(forced.problem(specs), forced.weights());
  state.counters["scratch"] = static_cast<double>(plan->scratch_bytes());
  if (ConvLayer(layer.w, {}, layer.options).plan(specs)->name() == plan->name()) {
    state.SetLabel("chosen");
  }
}

void add_layer(const std::string& name, const Layer& layer, Layout layout) {
  const ConvLayer unforced(layer.w, {}, layer.options);
  const ConvSpecs specs = {TensorSpec::dense(layer.dtype, layer.input_shape, layout),
                           TensorSpec::dense(unforced.output_dtype(layer.dtype),
                                             unforced.output_shape(layer.input_shape), layout)};

  for (const ConvAlgorithm* algorithm : conv_algorithms()) {
    const ConvProblem problem = unforced.problem(specs);
    if (!algorithm->cost(problem, unforced.weights()) ||
        !algorithm->suits(problem, unforced.weights())) {
      continue;
    }
    add_case(concatenate(name, "/", algorithm->name),
             [=](benchmark::State& state) { run_forced(state, layer, specs, layout, algorithm); });
  }
}

}  // namespace

void add_conv_cases() {
  for (const char* file : {"layers.csv", "odd_layers.csv"}) {
    for (const Workload& workload : read_workloads(file)) {
      if (workload.at("family") != "transposed") {
        const Layer layer = read_layer(workload);
        const std::string name = "conv/" + workload.at("name");
        add_layer(name + "/row-major", layer, Layout::row_major);
        add_layer(name + "/channels-last", layer, Layout::channels_last);
      }
    }
  }
}

}  // namespace stridewise::bench
