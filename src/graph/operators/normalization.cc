// The normalisations, and softmax.

#include "graph/ir/fusion.h"
#include "graph/operators/operator.h"
#include "ops/bands/row_layer.h"
#include "ops/normalize/channels.h"
#include "ops/normalize/layer.h"
#include "ops/normalize/softmax.h"

namespace stridewise::graph {
namespace {

TensorSpec add_output_like_input(NodePlanner& planner) {
  return planner.add_output(0, planner.input(0).dtype, planner.input(0).shape);
}

float epsilon(const NodePlanner& planner) {
  return planner.attributes().get<float>("epsilon", 1e-5f);
}

// For a plan that takes one input, and scratch memory.
template <class Plan>
void set_plan(NodePlanner& planner, const Plan& plan) {
  const auto run = [plan](const Operands& operands) {
    plan.run(operands.inputs[0], operands.outputs[0], operands.scratch);
  };
  planner.set_step({run, plan.scratch_bytes()});
}

template <bool Logarithm>
void softmax(NodePlanner& planner) {
  const SoftmaxOptions options = {planner.attributes().get<int64_t>("axis", -1), Logarithm};
  set_plan(planner, SoftmaxPlan(planner.input(0), options, add_output_like_input(planner)));
}

void local_response(NodePlanner& planner) {
  const Attributes& attributes = planner.attributes();
  const LocalResponseOptions usual;
  const LocalResponseOptions options = {
      .size = attributes.get<int64_t>("size"),
      .alpha = attributes.get<float>("alpha", usual.alpha),
      .beta = attributes.get<float>("beta", usual.beta),
      .bias = attributes.get<float>("bias", usual.bias),
  };
  set_plan(planner, LocalResponsePlan(planner.input(0), options, add_output_like_input(planner)));
}

void batch_normalization(NodePlanner& planner) {
  if (planner.attributes().get<int64_t>("training_mode", 0) != 0) {
    fail("training_mode is not supported; export the model for inference");
  }

  const ConvSpecs specs = {planner.input(0), add_output_like_input(planner)};
  const Activation activation = fusion_of(planner.node()).activation;
  const auto plan = BatchNormalizationPlan::of_lists(
      specs.x, {planner.input(1), planner.input(2), planner.input(3), planner.input(4)},
      epsilon(planner), specs.out, activation);
  const auto run = [plan](const Operands& operands) {
    const std::span<const View> inputs = operands.inputs;
    plan.run(inputs[0], {inputs[1], inputs[2], inputs[3], inputs[4]}, operands.outputs[0],
             operands.scratch);
  };

  Step step = {.run = run, .scratch_bytes = plan.scratch_bytes(), .works_in_place = true};
  const auto list = [&](int index) { return planner.constant(index); };
  if (list(1) && list(2) && list(3) && list(4)) {
    step.rows =
        RowLayer::of({*list(1), *list(2), *list(3), *list(4)}, epsilon(planner), activation, specs);
  }
  planner.set_step(std::move(step));
}

void plan_groups(NodePlanner& planner, std::optional<int64_t> groups) {
  const GroupNormalizationPlan plan(planner.input(0), planner.input(1), planner.input(2),
                                    {groups, epsilon(planner)}, add_output_like_input(planner));
  const auto run = [plan](const Operands& operands) {
    plan.run(operands.inputs[0], operands.inputs[1], operands.inputs[2], operands.outputs[0],
             operands.scratch);
  };
  planner.set_step({run, plan.scratch_bytes()});
}

void group_normalization(NodePlanner& planner) {
  plan_groups(planner, planner.attributes().get<int64_t>("num_groups"));
}

void instance_normalization(NodePlanner& planner) {
  plan_groups(planner, std::nullopt);
}

DType stash_type(const Node& node, InputTypes /*inputs*/, int /*output*/) {
  return node.attributes.get<DType>("stash_type", DType::float32);
}

void layer_normalization(NodePlanner& planner) {
  if (!planner.has_output(0)) {
    fail("output 0 is missing");
  }

  const TensorSpec x = planner.input(0);
  const AxisSet axes = LayerNormalizationPlan::normalized_axes(
      planner.attributes().get<int64_t>("axis", -1), x.rank());
  const auto statistic = [&](int index) -> std::optional<TensorSpec> {
    if (!planner.has_output(index)) {
      return std::nullopt;
    }
    return planner.add_output(index, planner.output_type(index), axes.collapse(x.shape));
  };

  const bool has_bias = planner.has_input(2);
  const LayerNormalizationPlan plan(
      {x, planner.input(1), has_bias ? std::optional(planner.input(2)) : std::nullopt,
       add_output_like_input(planner), statistic(1), statistic(2)},
      axes, epsilon(planner));

  const auto run = [plan, has_bias](const Operands& operands) {
    const auto output = [&](size_t index) {
      return index < operands.outputs.size() ? Place(operands.outputs[index]) : Place();
    };
    plan.run({operands.inputs[0], operands.inputs[1],
              has_bias ? std::optional<Place>(operands.inputs[2]) : std::nullopt, output(0),
              output(1), output(2)},
             operands.scratch);
  };
  planner.set_step({run, plan.scratch_bytes()});
}

constexpr Operator normalization_rows[] = {
    {"BatchNormalization", batch_normalization, "epsilon momentum training_mode"},
    {"GroupNormalization", group_normalization, "epsilon num_groups stash_type"},
    {"InstanceNormalization", instance_normalization, "epsilon"},
    {"LRN", local_response, "alpha beta bias size"},
    {.type = "LayerNormalization",
     .plan = layer_normalization,
     .attributes = "axis epsilon stash_type",
     .result = first_and_others<like_input<0>, stash_type>},
    {"LogSoftmax", softmax<true>, "axis"},
    {"Softmax", softmax<false>, "axis"},
};

}  // namespace

std::span<const Operator> normalization_operators() {
  return normalization_rows;
}

}  // namespace stridewise::graph
