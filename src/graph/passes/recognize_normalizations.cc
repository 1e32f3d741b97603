// Exporters spell out the normalisations that their opset lacks. As one node again, each keeps what
// lies between its steps in cache.

#include "graph/ir/fusion.h"
#include "graph/ir/row_operation.h"
#include "graph/operators/options.h"
#include "graph/operators/row.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "ops/normalize/channels.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// Nothing unless it is a constant list of int64 that `Dims` can hold.
std::optional<Dims> listed_integers(const Tensor* list) {
  return list != nullptr && list->rank() == 1 && list->dtype() == DType::int64 &&
                 list->size() <= max_rank
             ? std::optional<Dims>(to_vector<int64_t>(*list))
             : std::nullopt;
}

// Nothing unless a ReduceMean names constant axes of a tensor whose rank is known, and keeps them.
std::optional<Dims> averaged_axes(const Graph& graph, const Node& mean) {
  std::optional<Dims> axes = listed_integers(graph.constant(mean.input(1)));
  const int rank = graph.type(mean.inputs[0]).rank().value_or(0);
  if (!axes || axes->empty() || axes->size() > rank ||
      !mean.options_as<ReduceAttributes>().keeps_axes) {
    return std::nullopt;
  }
  for (int64_t& axis : *axes) {
    axis += axis < 0 ? rank : 0;
  }
  std::sort(axes->begin(), axes->end());
  return axes;
}

Rewritten make_normalization(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const std::optional<Dims> axes = averaged_axes(graph, match.node("variance"));
  if (!axes || (match.has("mean") && averaged_axes(graph, match.node("mean")) != axes)) {
    return Objection{"its means must keep the same constant axes"};
  }
  const std::optional<float> epsilon = number_in(graph, match.node("sum"), match.value("epsilon"));
  if (!epsilon || !are_float32(graph, match, {"x", "epsilon", "scale"})) {
    return Objection{"it takes float32, and one number as epsilon"};
  }
  const Node normalization = {
      .name = match.last().name,
      .op = match.has("mean") ? Op::LayerNormalization : Op::RMSNormalization,
      .inputs = {match.value("x"), match.value("scale")},
      .outputs = {},
      .options = LayerNormalizationAttributes{.axis = 0, .epsilon = *epsilon, .axes = axes}};
  return fused_node(normalization, match, std::string(label_of(normalization)));
}

bool was_spelt_without_bias(const Graph& /*graph*/, const Node& normalization) {
  return normalization.fusion && normalization.inputs.size() == 2;
}

Rewritten add_normalization_bias(Rewriter& rewriter, const Match& match) {
  if (!are_float32(rewriter.graph(), match, {"bias"})) {
    return Objection{"it takes float32"};
  }
  Node normalization = match.node("normalization");
  normalization.inputs.push_back(match.value("bias"));
  return fused_node(normalization, match, std::string(label_of(normalization)));
}

bool is_filled_with(const Tensor& list, int64_t size, float number) {
  return list.shape() == Dims(size) && list.dtype() == DType::float32 &&
         std::ranges::count(to_vector<float>(list), number) == size;
}

// Whether it broadcasts along the second of so many axes alone.
bool is_per_channel(const Tensor& list, int rank) {
  const int axis = list.rank() - rank + 1;
  return (axis == 0 || axis == 1) && list.size() == list.shape()[axis];
}

// Before opset 18 an exporter folds each group into one channel of an InstanceNormalization. That
// takes a row-major tensor, which the layers on both sides would pay for.
Rewritten make_group_normalization(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const PartialShape x = graph.type(match.value("x")).shape;
  const std::optional<Dims> folded = listed_integers(&match.constant("folded"));
  const bool restores =
      !match.has("sizes") || (is_complete(x) && listed_integers(&match.constant("sizes")) == x);
  if (!x || x->size() < 3 || !restores || !folded || folded->size() != 3 || (*folded)[1] < 1 ||
      (*folded)[2] != -1 || ((*folded)[0] != 0 && ((*folded)[0] != (*x)[0] || (*x)[0] < 1))) {
    return Objection{"its reshapes must be to [N, groups, -1] and back"};
  }

  const int64_t groups = (*folded)[1];
  const Tensor& scale = match.constant("scale");
  const Tensor& bias = match.constant("bias");
  if (!are_float32(graph, match, {"x", "scale", "bias"}) ||
      !is_filled_with(match.constant("ones"), groups, 1) ||
      !is_filled_with(match.constant("zeros"), groups, 0) || !is_per_channel(scale, x->size()) ||
      !is_per_channel(bias, x->size()) || bias.size() != scale.size() ||
      scale.size() % groups != 0) {
    return Objection{"it takes float32, and one scale and bias for each channel"};
  }

  auto options = match.node("instances").options_as<GroupNormalizationOptions>();
  options.groups = groups;

  // Adding a constant may move the others.
  const Tensor lists[] = {copy(scale).reshape(-1), copy(bias).reshape(-1)};
  const Node normalization = {.name = match.node("instances").name,
                              .op = Op::GroupNormalization,
                              .inputs = {match.value("x"), rewriter.add_constant(lists[0]),
                                         rewriter.add_constant(lists[1])},
                              .outputs = {},
                              .options = options};
  return fused_node(normalization, match, std::string(label_of(normalization)));
}

}  // namespace

void recognize_normalizations(Graph& graph) {
  using namespace patterns;
  const auto times = [](const Pattern& a, const Pattern& b) { return node({Op::Mul}, {a, b}); };

  // deviations / sqrt(mean(deviations^2) + epsilon) * scale
  const auto normalized = [&](const Pattern& deviations) {
    const Pattern squares =
        either({node({Op::Pow}, {deviations, number(2)}), times(deviations, deviations)});
    const Pattern variance = node({Op::ReduceMean}, {squares}).as("variance");
    const Pattern root =
        node({Op::Sqrt}, {node({Op::Add}, {variance, constant("epsilon")}).as("sum")});
    const Pattern inverse =
        either({node({Op::Reciprocal}, {root}), node({Op::Div}, {number(1), root})});
    return times(either({node({Op::Div}, {deviations, root}), times(deviations, inverse)}),
                 constant("scale"));
  };
  const Pattern x = any("x");
  const Pattern centred =
      node({Op::Sub}, {x, node({Op::ReduceMean}, {x}).as("mean")}).as("centred");
  const Pattern unbiased =
      node({Op::LayerNormalization}).where(was_spelt_without_bias).as("normalization");

  const Pattern instances =
      node({Op::InstanceNormalization},
           {node({Op::Reshape}, {x, constant("folded")}), constant("ones"), constant("zeros")})
          .as("instances");
  const Pattern sizes =
      either({node({Op::Shape}, {x}).where(gives_whole_shape).shared(), constant("sizes")});
  const Pattern groups =
      node({Op::Add},
           {times(node({Op::Reshape}, {instances, sizes}), constant("scale")), constant("bias")});

  Rewriter::apply(graph, {{fusion_names::normalization, groups, make_group_normalization},
                          {fusion_names::normalization,
                           either({normalized(centred), normalized(x)}), make_normalization},
                          {fusion_names::normalization,
                           node({Op::Add}, {unbiased, constant("bias")}), add_normalization_bias}});
}

}  // namespace stridewise::graph
