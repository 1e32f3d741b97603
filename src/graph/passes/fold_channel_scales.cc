// `scale * layer(x) + shift`, with one scale and one shift per output channel, is a layer with
// other weights. Only float32 weights are changed: narrower ones would lose too much in rounding.

#include <algorithm>
#include <cmath>

#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "ops/finite.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

struct Affine {
  double scale = 1;
  double shift = 0;
};

// Where a layer's output channels lie. Its weights are `[groups, repeats, count / groups, run]`,
// with the channels spread over the first and third of these axes.
struct Filters {
  int rank;          // Of the output, or less if that is not known.
  int channel_axis;  // Among that many last axes.
  int64_t count;
  int64_t groups = 1;
  int64_t repeats = 1;
};

std::optional<Filters> product_filters(const Node& product, const Tensor& b) {
  if (product.type == "MatMul") {
    const int rank = least_output_rank(product, b);
    return Filters{rank, rank == 1 ? 0 : 1, b.shape()[1], 1, b.shape()[0]};
  }

  const Attributes& attributes = product.attributes;
  if (attributes.get<float>("alpha", 1) != 1 || attributes.get<float>("beta", 1) != 1) {
    return std::nullopt;
  }
  return attributes.get<int64_t>("transB", 0) != 0 ? Filters{2, 1, b.shape()[0]}
                                                   : Filters{2, 1, b.shape()[1], 1, b.shape()[0]};
}

std::optional<Filters> filters_of(const Node& layer, const Tensor& w) {
  if (w.dtype() != DType::float32 || w.size() == 0) {
    return std::nullopt;
  }
  if (is_product(layer)) {
    return product_filters(layer, w);
  }
  if (w.rank() < 3) {
    return std::nullopt;
  }

  const Dims& shape = w.shape();
  if (layer.type == "Conv") {
    return Filters{w.rank(), 1, shape[0]};
  }

  // Transposed weights are [C, M / groups, ...].
  const auto groups = layer.attributes.get<int64_t>("group", 1);
  if (groups < 1 || shape[0] % groups != 0) {
    return std::nullopt;
  }
  return Filters{w.rank(), 1, groups * shape[1], groups, shape[0] / groups};
}

// The numbers in a constant of shape [count].
std::optional<Floats> list_in(const Tensor* data, int64_t count) {
  if (data == nullptr || data->dtype() != DType::float32 || data->shape() != Dims{count}) {
    return std::nullopt;
  }
  return to_vector<float>(*data);
}

// The numbers in a constant that varies along the channels at most.
std::optional<Floats> channels_in(const Tensor* data, const Filters& filters) {
  if (data == nullptr || data->dtype() != DType::float32 || data->rank() > filters.rank) {
    return std::nullopt;
  }

  const int channel_axis = filters.channel_axis - (filters.rank - data->rank());
  const bool is_per_channel = channel_axis >= 0 && data->size() == filters.count &&
                              data->shape()[channel_axis] == filters.count;
  if (data->size() != 1 && !is_per_channel) {
    return std::nullopt;
  }
  return to_vector<float>(data->reshape(-1).broadcast_to(filters.count));
}

// These two return nothing if the node is no such map.
std::vector<Affine> normalization_map(const Rewriter& rewriter, const Node& node,
                                      const Filters& filters) {
  const int64_t count = filters.count;
  const auto list = [&](int index) {
    return list_in(rewriter.constant(input_of(node, index)), count);
  };
  const std::optional<Floats> gain = list(1);
  const std::optional<Floats> bias = list(2);
  const std::optional<Floats> mean = list(3);
  const std::optional<Floats> variance = list(4);
  if (!gain || !bias || !mean || !variance || filters.channel_axis != 1 ||
      node.attributes.get<int64_t>("training_mode", 0) != 0) {
    return {};
  }

  const double epsilon = node.attributes.get<float>("epsilon", 1e-5F);
  std::vector<Affine> map(count);
  for (int64_t channel = 0; channel < count; ++channel) {
    const double scale = (*gain)[channel] / std::sqrt((*variance)[channel] + epsilon);
    map[channel] = {scale, (*bias)[channel] - (*mean)[channel] * scale};
  }
  return map;
}

std::vector<Affine> arithmetic_map(const Rewriter& rewriter, const Node& node, int layer_side,
                                   const Filters& filters) {
  const Tensor* operand = rewriter.constant(node.inputs[1 - layer_side]);
  std::vector<Affine> map;
  for (const double number : channels_in(operand, filters).value_or(Floats())) {
    if (node.type == "Add") {
      map.push_back({1, number});
    } else if (node.type == "Mul") {
      map.push_back({number, 0});
    } else if (node.type == "Sub") {
      map.push_back(layer_side == 0 ? Affine{1, -number} : Affine{-1, number});
    } else if (layer_side == 0) {
      map.push_back({1 / number, 0});
    }
  }
  return map;
}

Tensor scaled_weights(const Tensor& w, const Filters& filters, const std::vector<Affine>& map) {
  const int64_t group_size = filters.count / filters.groups;
  const int64_t run = w.size() / (filters.count * filters.repeats);

  Tensor scaled = copy(w);
  auto* weight = static_cast<float*>(scaled.data());
  for (int64_t slab = 0; slab < filters.groups * filters.repeats; ++slab) {
    for (const Affine& affine :
         std::span(map).subspan(slab / filters.repeats * group_size, group_size)) {
      for (const float* end = weight + run; weight != end; ++weight) {
        *weight = static_cast<float>(*weight * affine.scale);
      }
    }
  }
  return scaled;
}

Tensor mapped_bias(const Floats& bias, const std::vector<Affine>& map) {
  Tensor mapped = Tensor::empty(bias.size());
  std::transform(bias.begin(), bias.end(), map.begin(), static_cast<float*>(mapped.data()),
                 [](double value, const Affine& affine) {
                   return static_cast<float>(value * affine.scale + affine.shift);
                 });
  return mapped;
}

std::optional<Node> fold_scale(Rewriter& rewriter, const Node& node) {
  const bool normalizes = node.type == "BatchNormalization";
  const bool is_arithmetic = node.inputs.size() == 2 && (node.type == "Add" || node.type == "Sub" ||
                                                         node.type == "Mul" || node.type == "Div");
  if (!normalizes && !is_arithmetic) {
    return std::nullopt;
  }

  const int side = is_arithmetic && rewriter.constant(node.inputs[0]) != nullptr ? 1 : 0;
  const Node* layer = rewriter.layer_before(input_of(node, side));
  const Tensor* w = layer != nullptr ? rewriter.constant(layer->inputs[1]) : nullptr;
  const std::optional<Filters> filters = w != nullptr ? filters_of(*layer, *w) : std::nullopt;
  if (!filters) {
    return std::nullopt;
  }

  const std::vector<Affine> map = normalizes ? normalization_map(rewriter, node, *filters)
                                             : arithmetic_map(rewriter, node, side, *filters);
  const ValueId old_bias = input_of(*layer, 2);
  const std::optional<Floats> bias = old_bias == no_value
                                         ? Floats(map.size())
                                         : list_in(rewriter.constant(old_bias), filters->count);
  if (map.empty() || !bias) {
    return std::nullopt;
  }

  // A mere shift leaves the weights as they are. Infinite ones of both signs would sum to NaN where
  // the graph as written gives infinity.
  std::optional<Tensor> new_w;
  if (std::any_of(map.begin(), map.end(), [](const Affine& affine) { return affine.scale != 1; })) {
    new_w = scaled_weights(*w, *filters, map);
  }
  Tensor new_bias = mapped_bias(*bias, map);
  if ((new_w && !all_finite(*new_w)) || !all_finite(new_bias)) {
    return std::nullopt;
  }

  Fusion fusion = fusion_of(*layer);
  fusion.types = types_of(*layer) + "+" + node.type;

  Node folded = *layer;
  folded.inputs = {layer->inputs[0], layer->inputs[1],
                   rewriter.replace_constant(old_bias, std::move(new_bias))};
  if (new_w) {
    folded.inputs[1] = rewriter.replace_constant(layer->inputs[1], *std::move(new_w));
  }
  folded.outputs = node.outputs;
  folded.fusion = std::make_shared<const Fusion>(std::move(fusion));
  return folded;
}

}  // namespace

void fold_channel_scales(Graph& graph) {
  Rewriter::apply(graph, fold_scale);
}

}  // namespace stridewise::graph
