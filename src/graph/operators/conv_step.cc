#include "graph/operators/conv_step.h"

#include <vector>

#include "core/fail.h"
#include "ops/bands/chain.h"
#include "ops/conv/layer.h"
#include "runtime/memory.h"
#include "runtime/recent_cache.h"

namespace stridewise::graph {
namespace {

struct LayersByBorder {
  static constexpr size_t borders_kept = 4;
  mutable RecentCache<Border, Convolution> recent{borders_kept};
};

std::vector<int> parameter_positions(const NodePlanner& planner) {
  std::vector<int> positions;
  for (int index = 1; index < planner.input_count(); ++index) {
    const Role role = schema_of(planner.node().op).inputs.find(index)->role;
    if (planner.has_input(index) &&
        (role == Role::none || role == Role::weights || role == Role::bias)) {
      positions.push_back(index);
    }
  }
  return positions;
}

struct PreparedLayer {
  int64_t scratch_bytes() const { return plan->scratch_bytes(); }

  void run(const Operands& operands) const {
    ConvOperands addresses = ConvOperands::of(operands, specs.residual.has_value());
    addresses.gate = is_gated ? static_cast<const float*>(operands.inputs.back().data()) : nullptr;
    plan->run(addresses, operands.scratch);
  }

  std::shared_ptr<const Convolution> layer;  // The plan refers to its weights.
  std::shared_ptr<const ConvPlan> plan;
  bool is_gated;
  ConvSpecs specs;
};

// Nothing if the node has declined its residual.
std::optional<ConvSpecs> add_conv_output(NodePlanner& planner, const Convolution& layer) {
  const TensorSpec& x = planner.input(0);
  const DType dtype = layer.output_dtype(planner.input_type(0));
  const Dims shape = layer.output_shape(x.shape);

  const std::optional<TensorSpec> residual = planner.optional_input(planner.port(Role::residual));
  if (residual && residual->dtype != dtype) {
    fail("a residual must have the output's type");
  }
  if (residual && residual->shape != shape) {
    planner.decline(broadcasting_residual(residual->shape, shape));
    return std::nullopt;
  }
  if (!residual && layer.may_round_output(shape)) {
    planner.offer_rounding();
  }
  return ConvSpecs{x, planner.add_output(0, shape, Layout::channels_last), residual};
}

void plan_layer(const std::shared_ptr<PreparedLayer>& prepared, Step& step) {
  const ConvSpecs& specs = prepared->specs;

  // A layer on one pixel, as in squeeze-and-excite, is the same for any size of picture.
  const Dims& shape = specs.x.shape;
  const bool is_one_pixel = element_count({shape.begin() + 2, shape.end()}) == 1;
  prepared->plan =
      is_one_pixel ? prepared->layer->recent_plan(specs) : prepared->layer->plan(specs);
  const ConvPlan& plan = *prepared->plan;
  const auto forward =
      spills(specs) ? std::dynamic_pointer_cast<const ConvLayer>(prepared->layer) : nullptr;

  step.work = std::shared_ptr<const PreparedLayer>(prepared);
  step.algorithm = plan.name();
  step.takes_pool = true;
  step.rows = forward ? RowLayer::of(forward, specs, plan) : nullptr;
  step.weights = plan.first_weights(0) != nullptr ? &plan : nullptr;
  step.reason = [&kept = *prepared] { return kept.layer->reason(kept.specs); };
}

void add_prepared_step(NodePlanner& planner, const std::shared_ptr<const Convolution>& layer) {
  const std::optional<ConvSpecs> specs = add_conv_output(planner, *layer);
  if (!specs) {
    return;
  }

  const auto prepared = std::make_shared<PreparedLayer>(
      PreparedLayer{layer, nullptr, planner.has_input(planner.port(Role::gate)), *specs});
  planner.set_step({.inputs = {0, planner.port(Role::residual), planner.port(Role::gate)},
                    .operations = layer->operations(specs->x.shape, specs->out.shape),
                    .complete = [prepared](Step& step) { plan_layer(prepared, step); }});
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
  const int w = planner.port(Role::weights);
  const std::shared_ptr<const Convolution> sample = make_layer(*stand_ins[w], stand_ins);
  const std::optional<ConvSpecs> specs = add_conv_output(planner, *sample);
  if (!specs) {
    return;
  }

  const auto run = [make_layer, positions, w, specs](const Operands& operands) {
    const std::span<const View> given = operands.inputs.last(positions.size());
    Parameters parameters;
    for (size_t entry = 0; entry < given.size(); ++entry) {
      parameters[positions[entry]] = given[entry];
    }
    const std::shared_ptr<const Convolution> layer = make_layer(*parameters[w], parameters);
    const std::shared_ptr<const ConvPlan> plan = layer->plan(*specs);
    const Buffer scratch(plan->scratch_bytes());
    plan->run(ConvOperands::of(operands, specs->residual.has_value()), scratch.data());
  };

  std::vector<int> inputs = {0, planner.port(Role::residual)};
  inputs.insert(inputs.end(), positions.begin(), positions.end());
  planner.set_step({.work = run,
                    .inputs = std::move(inputs),
                    .algorithm = "packed in each run",
                    .operations = sample->operations(specs->x.shape, specs->out.shape),
                    .reason = [] { return "the weights are not constant"; }});
}

// Null unless all the parameters are constant, which the graph keeps for as long as it has plans.
std::shared_ptr<const Convolution> constant_layer(const NodePlanner& planner,
                                                  const MakeLayer& make_layer) {
  const int w = planner.port(Role::weights);
  const std::optional<WeightTensor> weights = planner.weights(w);
  Parameters constants;
  for (const int index : parameter_positions(planner)) {
    constants[index] = index == w ? std::nullopt : planner.constant(index);
    if (index == w ? !weights : !constants[index]) {
      return nullptr;
    }
  }
  return make_layer(*weights, constants);
}

}  // namespace

void add_convolution_step(NodePlanner& planner, const ConvAttributes& given, ReadRecipe read) {
  const std::optional<TensorSpec> gate = planner.optional_input(planner.port(Role::gate));
  if (const char* objection = gate ? objection_to_gate(planner.input(0), *gate) : nullptr) {
    planner.decline({fusion_names::gate, objection});
    return;
  }

  std::shared_ptr<const Convolution> layer;
  const std::shared_ptr<const Fusion>& fusion = planner.node().fusion;
  if (given.output_shape || (fusion && fusion->border)) {
    const std::optional<LayerRecipe> recipe = read(planner, given);
    if (!recipe) {
      return;
    }
    layer = planner.shared<LayersByBorder>([] { return std::make_shared<const LayersByBorder>(); })
                ->recent.get(recipe->border, [&] { return constant_layer(planner, recipe->make); });
  } else {
    // No size goes into the options, so only the first plan reads them.
    layer = planner.shared<Convolution>(
        [&] { return constant_layer(planner, read(planner, given).value().make); });
  }

  if (layer) {
    add_prepared_step(planner, layer);
  } else {
    add_unprepared_step(planner, read(planner, given).value().make);
  }
}

}  // namespace stridewise::graph
