#include "graph/operators/conv_step.h"

#include <vector>

#include "core/fail.h"
#include "ops/bands/row_layer.h"
#include "runtime/memory.h"
#include "runtime/recent_cache.h"

namespace stridewise::graph {
namespace {

struct Layers {
  static constexpr size_t borders_kept = 4;
  mutable RecentCache<Border, Convolution> recent{borders_kept};
};

std::vector<int> parameter_positions(const NodePlanner& planner) {
  std::vector<int> positions;
  for (int index = 1; index < Fusion::residual; ++index) {
    if (planner.has_input(index)) {
      positions.push_back(index);
    }
  }
  return positions;
}

ConvOperands conv_operands(const Operands& operands, const ConvSpecs& specs) {
  return ConvOperands::of(operands.inputs[0], operands.outputs[0],
                          specs.residual ? &operands.inputs[Fusion::residual] : nullptr);
}

ConvSpecs add_output(NodePlanner& planner, const Convolution& layer) {
  const TensorSpec& x = planner.input(0);
  const DType dtype = layer.output_dtype(x.dtype);
  const Dims shape = layer.output_shape(x.shape);

  std::optional<TensorSpec> residual;
  if (planner.has_input(Fusion::residual)) {
    residual = planner.input(Fusion::residual);
    if (residual->shape != shape || residual->dtype != dtype) {
      fail("a residual must have the output's shape and type");
    }
  }
  return {x, planner.add_output(0, dtype, shape, Layout::channels_last), residual};
}

void add_prepared_step(NodePlanner& planner, const std::shared_ptr<const Convolution>& layer) {
  const ConvSpecs specs = add_output(planner, *layer);
  const std::shared_ptr<const ConvPlan> plan = layer->plan(specs);

  // The step holds on to the layer, because the plan refers to its weights.
  Step step{[layer, plan, specs](const Operands& operands) {
    plan->run(conv_operands(operands, specs), operands.scratch);
  }};
  step.scratch_bytes = plan->scratch_bytes();
  step.algorithm = plan->name();
  step.reason = [layer, specs] { return layer->reason(specs); };
  step.operations = layer->operations(specs.x.shape);
  if (const auto forward = std::dynamic_pointer_cast<const ConvLayer>(layer)) {
    step.rows = RowLayer::of(forward, specs);
  }
  planner.set_step(std::move(step));
}

// Weights must be packed in each run, so unlike other steps this one allocates.
void add_unprepared_step(NodePlanner& planner, const MakeLayer& make_layer) {
  // Ones are valid in any role, and let a layer check the shapes and types.
  const std::vector<int> positions = parameter_positions(planner);
  std::vector<Tensor> ones;
  Parameters stand_ins;
  for (const int index : positions) {
    const TensorSpec& spec = planner.input(index);
    stand_ins[index] = ones.emplace_back(Tensor::full({}, 1, spec.dtype)).broadcast_to(spec.shape);
  }
  const std::shared_ptr<const Convolution> sample = make_layer(stand_ins);
  const ConvSpecs specs = add_output(planner, *sample);

  Step step{[make_layer, positions, specs](const Operands& operands) {
    Parameters parameters;
    for (const int index : positions) {
      parameters[index] = operands.inputs[index];
    }
    const std::shared_ptr<const Convolution> layer = make_layer(parameters);
    const std::shared_ptr<const ConvPlan> plan = layer->plan(specs);
    const Buffer scratch(plan->scratch_bytes());
    plan->run(conv_operands(operands, specs), scratch.data());
  }};
  step.algorithm = "packed in each run";
  step.reason = [] { return "the weights are not constant"; };
  step.operations = sample->operations(specs.x.shape);
  planner.set_step(std::move(step));
}

}  // namespace

void add_convolution_step(NodePlanner& planner, const Border& border, const MakeLayer& make_layer) {
  // The graph keeps its constants for as long as it has plans.
  Parameters constants;
  for (const int index : parameter_positions(planner)) {
    constants[index] = planner.constant(index);
    if (!constants[index]) {
      add_unprepared_step(planner, make_layer);
      return;
    }
  }

  const auto layers = planner.shared<Layers>([] { return std::make_shared<const Layers>(); });
  add_prepared_step(planner, layers->recent.get(border, [&] { return make_layer(constants); }));
}

}  // namespace stridewise::graph
