// The normalisations, and softmax.

#include "graph/ir/fusion.h"
#include "graph/operators/composed.h"
#include "graph/operators/options.h"
#include "ops/bands/row_layer.h"
#include "ops/normalize/batch.h"
#include "ops/normalize/channels.h"
#include "ops/normalize/layer.h"
#include "ops/normalize/norms.h"
#include "ops/normalize/softmax.h"

namespace stridewise::graph {
namespace {

TensorSpec add_output_like_input(NodePlanner& planner) {
  return planner.add_output(0, planner.input(0).shape);
}

float read_epsilon(AttributeReader& attributes) {
  return attributes.get<float>("epsilon", 1e-5F);
}

template <bool Logarithm>
SoftmaxOptions read_softmax(AttributeReader& attributes) {
  return {attributes.get<int64_t>("axis", -1), Logarithm};
}

void plan_softmax(NodePlanner& planner, const SoftmaxOptions& options) {
  planner.set_step({SoftmaxPlan(planner.input(0), options, add_output_like_input(planner))});
}

LocalResponseOptions read_local_response(AttributeReader& attributes) {
  const LocalResponseOptions usual;
  return {.size = attributes.require<int64_t>("size"),
          .alpha = attributes.get<float>("alpha", usual.alpha),
          .beta = attributes.get<float>("beta", usual.beta),
          .bias = attributes.get<float>("bias", usual.bias)};
}

void plan_local_response(NodePlanner& planner, const LocalResponseOptions& options) {
  planner.set_step({LocalResponsePlan(planner.input(0), options, add_output_like_input(planner))});
}

BatchNormalizationAttributes read_batch_normalization(AttributeReader& attributes) {
  attributes.ignore("momentum");
  if (attributes.flag("training_mode")) {
    fail("training_mode must be 0; ", schema_of(Op::BatchNormalizationTraining).name,
         " is the operator that trains");
  }
  return {read_epsilon(attributes)};
}

// The plan knows tensors only by their strides, so any axis can be called the second.
TensorSpec with_channels_second(TensorSpec spec, int64_t axis) {
  if (axis != 1) {
    std::swap(spec.shape[1], spec.shape[normalize_axis(axis, spec.rank())]);
    std::swap(spec.strides[1], spec.strides[normalize_axis(axis, spec.rank())]);
  }
  return spec;
}

void plan_batch_normalization(NodePlanner& planner, const BatchNormalizationAttributes& options) {
  const auto [epsilon, axis] = options;
  const ConvSpecs specs = {with_channels_second(planner.input(0), axis),
                           with_channels_second(add_output_like_input(planner), axis)};
  const Activation activation = fused_activation(planner.node());
  const NormalizationTerms<TensorSpec> lists = {planner.input(1), planner.input(2),
                                                planner.input(3), planner.input(4)};

  Step step = {
      .work = BatchNormalizationPlan::of_lists(specs.x, lists, epsilon, specs.out, activation),
      .works_in_place = true};
  const auto list = [&](int index) { return planner.constant(index); };
  if (axis == 1 && list(1) && list(2) && list(3) && list(4)) {
    step.rows = RowLayer::of({*list(1), *list(2), *list(3), *list(4)}, epsilon, activation, specs);
  }
  planner.set_step(std::move(step));
}

struct TrainingAttributes {
  float epsilon;
  float momentum;  ///< The share of the running statistics that stays.
};

TrainingAttributes read_training(AttributeReader& attributes) {
  return {read_epsilon(attributes), attributes.get<float>("momentum", 0.9F)};
}

// Networks that are exported for inference have it too, where it standardises their weights.
void compose_training(NodeComposer& node, const TrainingAttributes& given) {
  const Placeholder x = node.input(0);
  for (int list = 3; list <= 4; ++list) {
    if (x.rank() < 2 || node.planner.input(list).shape != Dims(x.shape[1])) {
      fail("x must have shape [N, C, ...] and its statistics [C], got ", x.shape, " and ",
           node.planner.input(list).shape);
    }
  }
  const auto [y, mean, variance] =
      normalize_batch(node, x, node.input(1), node.input(2), given.epsilon);
  node.set_output(0, y);
  for (int output = 1; output <= 2; ++output) {
    if (node.planner.has_output(output)) {
      node.set_output(output, moving_average(node, node.input(2 + output),
                                             output == 1 ? mean : variance, 1.0 - given.momentum));
    }
  }
}

TensorType replaced_input(const Inference& node, int output) {
  return node.input(output == 0 ? 0 : 2 + output);
}

GroupNormalizationOptions read_group_normalization(AttributeReader& attributes) {
  attributes.ignore("stash_type");
  return {attributes.require<int64_t>("num_groups"), read_epsilon(attributes)};
}

GroupNormalizationOptions read_instance_normalization(AttributeReader& attributes) {
  return {std::nullopt, read_epsilon(attributes)};
}

void plan_groups(NodePlanner& planner, const GroupNormalizationOptions& options) {
  const TensorSpec& x = planner.input(0);
  if (planner.node().fusion && x.rank() > 1 && planner.input(1).shape != Dims(x.shape[1])) {
    return planner.decline({fusion_names::normalization, "its scale is not one for each channel"});
  }
  planner.set_step(
      {GroupNormalizationPlan(x, planner.input(1), planner.input(2), options,
                              add_output_like_input(planner), fused_activation(planner.node()))});
}

LayerNormalizationAttributes read_layer_normalization(AttributeReader& attributes) {
  return {attributes.get<int64_t>("axis", -1), read_epsilon(attributes),
          attributes.get<DType>("stash_type", DType::float32)};
}

DType statistics_type(const Inference& node, int /*output*/) {
  return node.options<LayerNormalizationAttributes>().statistics_dtype;
}

PartialShape layer_normalization_shape(const Inference& node, int output) {
  return output == 0 ? shape_of_first(node, output) : keeping_sizes<0>(node, output);
}

template <bool Centres>
void plan_layer_normalization(NodePlanner& planner, const LayerNormalizationAttributes& options) {
  const TensorSpec x = planner.input(0);
  const AxisSet axes = options.axes
                           ? AxisSet(*options.axes, x.rank())
                           : LayerNormalizationPlan::normalized_axes(options.axis, x.rank());
  for (int list = 1; options.axes && list < planner.input_count(); ++list) {
    if (broadcast_shape(x.shape, planner.input(list).shape) != x.shape) {
      return planner.decline({fusion_names::normalization, "its scale or bias is larger than x"});
    }
  }

  const auto statistic = [&](int index) {
    return planner.has_output(index)
               ? std::optional(planner.add_output(index, axes.collapse(x.shape)))
               : std::nullopt;
  };
  const LayerTensors<TensorSpec> tensors = {x,
                                            planner.input(1),
                                            planner.optional_input(2),
                                            add_output_like_input(planner),
                                            statistic(1),
                                            statistic(2)};
  planner.set_step({.complete = [=, epsilon = options.epsilon](Step& step) {
    step.work = LayerNormalizationPlan(tensors, axes, epsilon, Centres);
  }});
}

struct NormAttributes {
  int64_t axis;
  int64_t p;
};

NormAttributes read_lp_normalization(AttributeReader& attributes) {
  return {attributes.get<int64_t>("axis", -1), attributes.get<int64_t>("p", 2)};
}

Placeholder compose_lp_normalization(NodeComposer& node, const NormAttributes& given) {
  return divide_by_norms(node, node.input(0), given.axis, static_cast<double>(given.p));
}

struct MomentAttributes {
  Dims axes;
  float epsilon;
};

MomentAttributes read_moments(AttributeReader& attributes) {
  return {attributes.get<Integers>("axes", {0, 2, 3}), attributes.get<float>("epsilon", 1e-9F)};
}

Placeholder compose_standardization(NodeComposer& node, const MomentAttributes& given) {
  const Placeholder x = node.input(0);
  return standardize(node, x, given.axes.empty() ? AxisSet::from(0) : AxisSet(given.axes, x.rank()),
                     given.epsilon);
}

Placeholder compose_variance(NodeComposer& node, const MomentAttributes& given) {
  const Placeholder x = node.input(0);
  return variances_over(node, x, AxisSet(given.axes, x.rank()));
}

constexpr Operator normalization_rows[] = {
    {.op = Op::BatchNormalization,
     .name = "BatchNormalization",
     .inputs = {"x", "scale", "bias", "mean", "variance"},
     .implementation = planned<plan_batch_normalization, read_batch_normalization>(),
     .axis = axis_in<BatchNormalizationAttributes>},
    {.op = Op::BatchNormalizationTraining,
     .name = "BatchNormalizationTraining",
     .inputs = {"x", "scale", "bias", "mean", "variance"},
     .implementation = composed<compose_training, read_training>(),
     .shape = [](const Inference& node, int output) { return replaced_input(node, output).shape; },
     .type = [](const Inference& node, int output) { return replaced_input(node, output).dtype; },
     .traits = not_in_onnx,
     .most_outputs = 3},
    {Op::GroupNormalization,
     "GroupNormalization",
     {"x", "scale", "bias"},
     planned<plan_groups, read_group_normalization>()},
    {Op::InstanceNormalization,
     "InstanceNormalization",
     {"x", "scale", "bias"},
     planned<plan_groups, read_instance_normalization>()},
    {Op::LRN, "LRN", {"x"}, planned<plan_local_response, read_local_response>()},
    {.op = Op::LayerNormalization,
     .name = "LayerNormalization",
     .inputs = {"x", "scale", optional("bias")},
     .implementation = planned<plan_layer_normalization<true>, read_layer_normalization>(),
     .shape = layer_normalization_shape,
     .type = first_and_others<type_of_first, statistics_type>,
     .most_outputs = 3},
    {Op::LogSoftmax, "LogSoftmax", {"x"}, planned<plan_softmax, read_softmax<true>>()},
    {Op::LpNormalization,
     "LpNormalization",
     {"x"},
     composed<compose_lp_normalization, read_lp_normalization>()},
    {Op::MeanVarianceNormalization,
     "MeanVarianceNormalization",
     {"x"},
     composed<compose_standardization, read_moments>()},
    {Op::RMSNormalization,
     "RMSNormalization",
     {"x", "scale"},
     planned<plan_layer_normalization<false>, read_layer_normalization>(),
     shape_of_first,
     type_of<1>},
    {Op::ReduceVariance,
     "ReduceVariance",
     {"x"},
     composed<compose_variance, read_moments>(),
     keeping_sizes<0>,
     type_of_first,
     not_in_onnx},
    {Op::Softmax, "Softmax", {"x"}, planned<plan_softmax, read_softmax<false>>()},
};

}  // namespace

std::span<const Operator> normalization_operators() {
  return normalization_rows;
}

}  // namespace stridewise::graph
