// `scale * layer(x) + shift`, with one scale and one shift per output channel, is a layer with
// other weights. Only float32 weights are changed: narrower ones would lose too much in rounding.
//
// A chain of such maps is composed first, so the weights are scaled once however long it is.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/passes/channel_maps.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/scaled_weights.h"
#include "ops/matmul/plan.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// Where a layer's output channels lie.
struct Filters : ChannelRuns {
  int rank;          // Of the output, or less if that is not known.
  int channel_axis;  // Among that many last axes.
};

std::optional<Filters> filters_of(const Graph& graph, const Node& layer, const Tensor& w) {
  const Dims& shape = w.shape();
  if (const auto* product = std::any_cast<MatMulOptions>(&layer.options)) {
    if (product->alpha != 1 || product->beta != 1) {
      return std::nullopt;
    }
    const int rank = std::max(graph.type(layer.outputs[0]).rank().value_or(1), 1);
    return product->transpose_b ? Filters{{shape[0]}, rank, rank - 1}
                                : Filters{{shape[1], 1, shape[0]}, rank, rank - 1};
  }

  if (w.rank() < 3) {
    return std::nullopt;
  }
  if (layer.op == Op::Conv) {
    return Filters{{shape[0]}, w.rank(), 1};
  }

  // Transposed weights are [C, M / groups, ...].
  const int64_t groups = layer.options_as<ConvAttributes>().groups;
  if (groups < 1 || shape[0] % groups != 0) {
    return std::nullopt;
  }
  return Filters{{groups * shape[1], groups, shape[0] / groups}, w.rank(), 1};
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

// Empty if the node is no such map.
std::vector<Affine> arithmetic_map(const Match& match, const Filters& filters) {
  const Node& node = match.last();
  const bool is_layer_first = node.inputs[0] == match.value("layer");
  std::vector<Affine> map;
  for (const double number : channels_in(&match.constant("operand"), filters).value_or(Floats())) {
    map.push_back(node.op == Op::Add   ? Affine{1, number}
                  : node.op == Op::Mul ? Affine{number, 0}
                  : node.op == Op::Div ? Affine{1 / number, 0}
                  : is_layer_first     ? Affine{1, -number}
                                       : Affine{-1, number});
  }
  return map;
}

// A layer and the maps that follow it so far.
struct ScaleChain {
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
    filters.for_each(w.is_contiguous() ? w : copy(w), [&](int64_t channel, auto weights) {
      auto peak = std::bit_cast<int32_t>(peaks[channel]);
      for (const float weight : weights) {
        peak = std::max(peak, std::bit_cast<int32_t>(weight) & std::numeric_limits<int32_t>::max());
      }
      peaks[channel] = std::bit_cast<float>(peak);
    });
  }

  Filters filters;
  std::string label;
  std::vector<Affine> map;  // Of the layer's sums, so the shifts are the new bias.
  Floats peaks = {};        // Each channel's largest weight. A chain of mere shifts needs none.
};

// By the value that each ends in.
using Chains = std::map<ValueId, ScaleChain>;

std::optional<ScaleChain> start_chain(const Graph& graph, const Node& layer, const Tensor& w) {
  const std::optional<Filters> filters = filters_of(graph, layer, w);
  if (!filters) {
    return std::nullopt;
  }

  const std::optional<Floats> bias = bias_of(graph, layer, filters->count);
  if (!bias) {
    return std::nullopt;
  }

  ScaleChain chain = {*filters, std::string(label_of(layer)), {}};
  for (const float shift : *bias) {
    chain.map.push_back({1, shift});
  }
  return chain;
}

// The layer takes the map's place as it is. Its chain holds what its weights still lack.
Rewritten extend_chain(const Graph& graph, const Match& match, Chains& chains) {
  const Node& layer = match.node("layer");
  const Tensor* w = graph.constant(input_of(layer, Role::weights));
  if (w == nullptr || w->dtype() != DType::float32 || w->size() == 0) {
    return Objection{"it takes constant float32 weights"};
  }

  const auto earlier = chains.find(match.value("layer"));
  std::optional<ScaleChain> started =
      earlier == chains.end() ? start_chain(graph, layer, *w) : std::nullopt;
  if (earlier == chains.end() && !started) {
    return Objection{"the layer has an alpha or a beta, or its bias is not a constant list"};
  }

  ScaleChain& chain = started ? *started : earlier->second;
  const std::vector<Affine> map =
      match.has("operand")
          ? arithmetic_map(match, chain.filters)
          : normalization_map(graph, match.last(), chain.filters.count, chain.filters.channel_axis);
  if (map.empty()) {
    return Objection{"it takes a float32 constant for each of the layer's channels"};
  }
  if (!chain.extend(map, *w)) {
    return Objection{"a weight or a bias would not be finite"};
  }

  chain.label.append("+").append(label_of(match.last()));
  chains.emplace(match.last().outputs[0], std::move(chain));
  chains.erase(match.value("layer"));
  return layer;
}

bool is_fusable_activation(const Graph& /*graph*/, const Node& node) {
  return schema_of(node.op).activation != nullptr;
}

bool is_unpadded(const Graph& /*graph*/, const Node& conv) {
  const auto& window = conv.options_as<ConvAttributes>();
  const auto is_zero = [](int64_t pad) { return pad == 0; };
  return (window.auto_pad == AutoPad::none || window.auto_pad == AutoPad::valid) &&
         std::ranges::all_of(window.pads.value_or(Integers()), is_zero);
}

// w (a x + b) is (a w) x + b sum(w). The pattern lets a shift through only after an activation,
// since one that centres raw data would leave the sums to cancel.
Rewritten start_chain_before(const Graph& graph, const Match& match, Chains& chains) {
  Node layer = match.last();
  const Tensor* w = graph.constant(input_of(layer, Role::weights));
  const auto number = [&](std::string_view name, float otherwise) -> std::optional<float> {
    if (!match.has(name)) {
      return otherwise;
    }
    const Tensor& data = match.constant(name);
    const bool fits = data.dtype() == DType::float32 && data.size() == 1 &&
                      data.rank() <= graph.type(match.value("x")).rank().value_or(0);
    return fits ? std::optional(data.reshape({}).at({}).as<float>()) : std::nullopt;
  };
  const std::optional<float> factor = number("factor", 1);
  const std::optional<float> shift = number("shift", 0);
  std::optional<ScaleChain> chain = w != nullptr && w->dtype() == DType::float32 && w->size() > 0
                                        ? start_chain(graph, layer, *w)
                                        : std::nullopt;
  if (!factor || !shift || !chain || graph.type(match.value("x")).dtype != DType::float32) {
    return Objection{"it takes single float32 numbers, and constant weights and bias"};
  }

  // The bias is not to be scaled, so the chain gets it afterwards.
  const double scale = match.node("scaled").op == Op::Div ? 1.0 / *factor : *factor;
  std::vector<Affine> map = std::exchange(chain->map, std::vector<Affine>(chain->map.size()));
  chain->filters.for_each(w->is_contiguous() ? *w : copy(*w), [&](int64_t channel, auto weights) {
    map[channel].scale = scale;
    map[channel].shift += *shift * std::accumulate(weights.begin(), weights.end(), 0.0);
  });
  if (!chain->extend(map, *w)) {
    return Objection{"a weight or a bias would not be finite"};
  }

  chain->label =
      concatenate(label_of(match.node("scaled")), match.has("shift") ? "+Add+" : "+", chain->label);
  chains.emplace(layer.outputs[0], *std::move(chain));
  layer.inputs[0] = match.value("x");
  return layer;
}

void apply_chain(Graph& graph, const ScaleChain& chain, Node& layer, std::vector<int>& readers) {
  // Old weights go at once, so that only one layer's are ever held twice.
  const auto replace = [&](Role role, Value value) {
    if (const ValueId old = input_of(layer, role); old != no_value && --readers[old] == 0) {
      graph.values[old].drop_constant();
    }
    set_input(layer, role, graph.add_value("", std::move(value.constant)));
    graph.values.back().weights = std::move(value.weights);
  };

  Tensor bias = Tensor::empty(chain.map.size());
  std::ranges::transform(chain.map, static_cast<float*>(bias.data()),
                         [](Affine affine) { return static_cast<float>(affine.shift); });
  replace(Role::bias, {"", std::move(bias)});

  if (!chain.peaks.empty()) {
    std::vector<double> scales(chain.map.size());
    std::ranges::transform(chain.map, scales.begin(), &Affine::scale);
    replace(Role::weights, scaled_weights(graph.values[input_of(layer, Role::weights)],
                                          chain.filters, std::move(scales)));
  }
  layer.fusion = std::make_shared<const Fusion>(Fusion{chain.label});
}

}  // namespace

void fold_channel_scales(Graph& graph) {
  using namespace patterns;
  const Pattern map =
      either({node({Op::BatchNormalization}, {layer()}),
              node({Op::Add, Op::Sub, Op::Mul, Op::Div}, {layer(), constant("operand")}),
              node({Op::Sub}, {constant("operand"), layer()})});

  Chains chains;
  const auto extend = [&](Rewriter& /*rewriter*/, const Match& match) {
    return extend_chain(graph, match, chains);
  };
  const auto start_before = [&](Rewriter& /*rewriter*/, const Match& match) {
    return start_chain_before(graph, match, chains);
  };
  const auto scaled = [](Pattern x) {
    return node({Op::Mul, Op::Div}, {std::move(x), constant("factor")}).as("scaled");
  };
  const Pattern activated = node({}).where(is_fusable_activation).as("x").shared();
  const Pattern shifted = node({Op::Add}, {scaled(activated), constant("shift")});
  const Pattern before = either(
      {node({Op::Conv}, {shifted}).where(is_unpadded), node({Op::Conv}, {scaled(any("x"))})});
  Rewriter::apply(graph, {{"scale into weights", map, extend},
                          {"scale into the next layer", before, start_before}});

  std::vector<int> readers = count_readers(graph);
  for (Node& node : graph.nodes) {
    if (const auto chain = chains.find(node.outputs[0]); chain != chains.end()) {
      apply_chain(graph, chain->second, node, readers);
    }
  }
}

}  // namespace stridewise::graph
