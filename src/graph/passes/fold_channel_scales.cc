// `scale * layer(x) + shift`, with one scale and one shift per output channel, is a layer with
// other weights. Only float32 weights are changed: narrower ones would lose too much in rounding.
//
// A chain of such maps is composed first, so the weights are scaled once however long it is.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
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

// Calls `visit(channel, weights)` for each run of one output channel's weights.
template <class Visit>
void for_each_run(const Tensor& dense, const Filters& filters, const Visit& visit) {
  const int64_t group_size = filters.count / filters.groups;
  const int64_t run = dense.size() / (filters.count * filters.repeats);

  auto* weight = static_cast<float*>(dense.data());
  for (int64_t slab = 0; slab < filters.groups * filters.repeats; ++slab) {
    for (int64_t member = 0; member < group_size; ++member, weight += run) {
      visit(slab / filters.repeats * group_size + member, std::span(weight, run));
    }
  }
}

// A layer and the maps that follow it so far.
struct Chain {
  // Infinite weights of both signs would sum to NaN where the graph as written gives infinity, so
  // this refuses a map that would make any.
  bool extend(const std::vector<Affine>& next, const Tensor& w) {
    const auto is_finite = [](double value) {
      return std::abs(value) <= std::numeric_limits<float>::max();
    };

    if (peaks.empty() && std::ranges::any_of(next, [](Affine step) { return step.scale != 1; })) {
      find_peaks(w);
    }
    std::vector<Affine> composed(map.size());
    for (size_t channel = 0; channel < map.size(); ++channel) {
      const auto [scale, shift] = next[channel];
      composed[channel] = {map[channel].scale * scale, map[channel].shift * scale + shift};
      if (!is_finite(composed[channel].shift) ||
          (!peaks.empty() && !is_finite(composed[channel].scale * peaks[channel]))) {
        return false;
      }
    }
    map = std::move(composed);
    return true;
  }

  // Less their signs, floats are in the order of their codes, with NaN last.
  void find_peaks(const Tensor& w) {
    peaks.resize(map.size());
    for_each_run(w.is_contiguous() ? w : copy(w), filters, [&](int64_t channel, auto weights) {
      auto peak = std::bit_cast<int32_t>(peaks[channel]);
      for (const float weight : weights) {
        peak = std::max(peak, std::bit_cast<int32_t>(weight) & std::numeric_limits<int32_t>::max());
      }
      peaks[channel] = std::bit_cast<float>(peak);
    });
  }

  ValueId layer;  // Its output.
  Filters filters;
  std::string types;
  std::vector<Affine> map;  // Of the layer's sums, so the shifts are the new bias.
  Floats peaks = {};        // Each channel's largest weight. A chain of mere shifts needs none.
};

// By the value that each ends in.
using Chains = std::map<ValueId, Chain>;

std::optional<Chain> start_chain(const Rewriter& rewriter, ValueId value) {
  const Node* layer = rewriter.layer_before(value);
  const Tensor* w = layer != nullptr ? rewriter.constant(layer->inputs[1]) : nullptr;
  const std::optional<Filters> filters = w != nullptr ? filters_of(*layer, *w) : std::nullopt;
  if (!filters) {
    return std::nullopt;
  }

  const ValueId given = input_of(*layer, 2);
  const std::optional<Floats> bias = given == no_value
                                         ? Floats(filters->count)
                                         : list_in(rewriter.constant(given), filters->count);
  if (!bias) {
    return std::nullopt;
  }

  Chain chain = {value, *filters, types_of(*layer), {}};
  for (const float shift : *bias) {
    chain.map.push_back({1, shift});
  }
  return chain;
}

void add_to_chain(const Rewriter& rewriter, const Node& node, Chains& chains) {
  const bool normalizes = node.type == "BatchNormalization";
  const bool is_arithmetic = node.inputs.size() == 2 && (node.type == "Add" || node.type == "Sub" ||
                                                         node.type == "Mul" || node.type == "Div");
  if (!normalizes && !is_arithmetic) {
    return;
  }

  const int side = is_arithmetic && rewriter.constant(node.inputs[0]) != nullptr ? 1 : 0;
  const ValueId source = input_of(node, side);
  const bool continues = chains.contains(source) && rewriter.readers(source) == 1;
  std::optional<Chain> started = continues ? std::nullopt : start_chain(rewriter, source);
  if (!continues && !started) {
    return;
  }

  Chain& chain = continues ? chains.at(source) : *started;
  const std::vector<Affine> map = normalizes ? normalization_map(rewriter, node, chain.filters)
                                             : arithmetic_map(rewriter, node, side, chain.filters);
  const Tensor& w = *rewriter.constant(rewriter.producer(chain.layer)->inputs[1]);
  if (!map.empty() && chain.extend(map, w)) {
    chain.types.append("+").append(node.type);
    chains.emplace(node.outputs[0], std::move(chain));
    if (continues) {
      chains.erase(source);
    }
  }
}

Node fold(Rewriter& rewriter, const Chain& chain, const Node& last) {
  const Node& layer = *rewriter.producer(chain.layer);
  Tensor bias = Tensor::empty(chain.map.size());
  std::ranges::transform(chain.map, static_cast<float*>(bias.data()),
                         [](Affine affine) { return static_cast<float>(affine.shift); });

  Node folded = layer;
  folded.inputs = {layer.inputs[0], layer.inputs[1],
                   rewriter.replace_constant(input_of(layer, 2), std::move(bias))};
  if (!chain.peaks.empty()) {
    Tensor w = copy(*rewriter.constant(layer.inputs[1]));
    for_each_run(w, chain.filters, [&](int64_t channel, std::span<float> weights) {
      for (float& weight : weights) {
        weight = static_cast<float>(weight * chain.map[channel].scale);
      }
    });
    folded.inputs[1] = rewriter.replace_constant(layer.inputs[1], std::move(w));
  }

  Fusion fusion = fusion_of(layer);
  fusion.types = chain.types;
  folded.outputs = last.outputs;
  folded.fusion = std::make_shared<const Fusion>(std::move(fusion));
  return folded;
}

}  // namespace

void fold_channel_scales(Graph& graph) {
  Chains chains;
  Rewriter::apply(graph, [&](const Rewriter& rewriter, const Node& node) {
    add_to_chain(rewriter, node, chains);
    return std::nullopt;
  });
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) {
    const auto chain = chains.find(node.outputs[0]);
    return chain == chains.end() ? std::nullopt
                                 : std::optional(fold(rewriter, chain->second, node));
  });
}

}  // namespace stridewise::graph
