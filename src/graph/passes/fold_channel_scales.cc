// `scale * conv(x) + shift`, with one scale and one shift per output channel, is a convolution with
// other weights. Only float32 weights are changed: narrower ones would lose too much in rounding.

#include <algorithm>
#include <cmath>

#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

struct Affine {
  double scale = 1;
  double shift = 0;
};

// How weights divide among output channels: into runs of `run_length` that each serve one.
struct Filters {
  int rank;
  int64_t count;
  int64_t run_length;
  int64_t runs_per_group;
  int64_t count_per_group;

  int64_t channel_of(int64_t run) const {
    return run / runs_per_group * count_per_group + run % count_per_group;
  }
};

std::optional<Filters> filters_of(const Node& conv, const Tensor& w) {
  if (w.dtype() != DType::float32 || w.rank() < 3 || w.size() == 0) {
    return std::nullopt;
  }

  const Dims& shape = w.shape();
  if (conv.type == "Conv") {
    return Filters{w.rank(), shape[0], w.size() / shape[0], shape[0], shape[0]};
  }

  // Transposed weights are [C, M / groups, ...].
  const auto groups = conv.attributes.get<int64_t>("group", 1);
  if (groups < 1 || shape[0] % groups != 0) {
    return std::nullopt;
  }
  const int64_t runs = shape[0] * shape[1];
  return Filters{w.rank(), groups * shape[1], w.size() / runs, runs / groups, shape[1]};
}

// The numbers in a constant of shape [count].
std::optional<Floats> list_in(const Tensor* data, int64_t count) {
  if (data == nullptr || data->dtype() != DType::float32 || data->shape() != Dims{count}) {
    return std::nullopt;
  }
  return to_vector<float>(*data);
}

// The numbers in a constant that broadcasts to [1, count, 1, ...].
std::optional<Floats> channels_in(const Tensor* data, const Filters& filters) {
  if (data == nullptr || data->dtype() != DType::float32 || data->rank() > filters.rank) {
    return std::nullopt;
  }

  const int channel_axis = 1 - (filters.rank - data->rank());
  const bool is_per_channel = channel_axis >= 0 && data->size() == filters.count &&
                              data->shape()[channel_axis] == filters.count;
  if (data->size() != 1 && !is_per_channel) {
    return std::nullopt;
  }
  return to_vector<float>(data->reshape(-1).broadcast_to(filters.count));
}

// These two return nothing if the node is no such map.
std::vector<Affine> normalization_map(const Rewriter& rewriter, const Node& node, int64_t count) {
  const auto list = [&](int index) {
    return list_in(rewriter.constant(input_of(node, index)), count);
  };
  const std::optional<Floats> gain = list(1);
  const std::optional<Floats> bias = list(2);
  const std::optional<Floats> mean = list(3);
  const std::optional<Floats> variance = list(4);
  if (!gain || !bias || !mean || !variance ||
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

std::vector<Affine> arithmetic_map(const Rewriter& rewriter, const Node& node, int conv_side,
                                   const Filters& filters) {
  const Tensor* operand = rewriter.constant(node.inputs[1 - conv_side]);
  std::vector<Affine> map;
  for (const double number : channels_in(operand, filters).value_or(Floats())) {
    if (node.type == "Add") {
      map.push_back({1, number});
    } else if (node.type == "Mul") {
      map.push_back({number, 0});
    } else if (node.type == "Sub") {
      map.push_back(conv_side == 0 ? Affine{1, -number} : Affine{-1, number});
    } else if (conv_side == 0) {
      map.push_back({1 / number, 0});
    }
  }
  return map;
}

bool is_finite(const Tensor& dense) {
  const auto* first = static_cast<const float*>(dense.data());
  return std::all_of(first, first + dense.size(), [](float value) { return std::isfinite(value); });
}

Tensor scaled_weights(const Tensor& w, const Filters& filters, const std::vector<Affine>& map) {
  Tensor scaled = copy(w);
  auto* weight = static_cast<float*>(scaled.data());
  for (int64_t run = 0; run < w.size() / filters.run_length; ++run) {
    const double scale = map[filters.channel_of(run)].scale;
    for (const float* end = weight + filters.run_length; weight != end; ++weight) {
      *weight = static_cast<float>(*weight * scale);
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
  const Node* conv = rewriter.convolution_before(input_of(node, side));
  const Tensor* w = conv != nullptr ? rewriter.constant(conv->inputs[1]) : nullptr;
  const std::optional<Filters> filters = w != nullptr ? filters_of(*conv, *w) : std::nullopt;
  if (!filters) {
    return std::nullopt;
  }

  const std::vector<Affine> map = normalizes ? normalization_map(rewriter, node, filters->count)
                                             : arithmetic_map(rewriter, node, side, *filters);
  const ValueId old_bias = input_of(*conv, 2);
  const std::optional<Floats> bias = old_bias == no_value
                                         ? Floats(map.size())
                                         : list_in(rewriter.constant(old_bias), filters->count);
  if (map.empty() || !bias) {
    return std::nullopt;
  }

  // Infinite weights of both signs would sum to NaN where the graph as written gives infinity.
  Tensor new_w = scaled_weights(*w, *filters, map);
  Tensor new_bias = mapped_bias(*bias, map);
  if (!is_finite(new_w) || !is_finite(new_bias)) {
    return std::nullopt;
  }

  Fusion fusion;
  fusion.types = types_of(*conv) + "+" + node.type;

  Node folded = *conv;
  folded.inputs = {conv->inputs[0], rewriter.replace_constant(conv->inputs[1], std::move(new_w)),
                   rewriter.replace_constant(old_bias, std::move(new_bias))};
  folded.outputs = node.outputs;
  folded.fusion = std::make_shared<const Fusion>(std::move(fusion));
  return folded;
}

}  // namespace

void fold_channel_scales(Graph& graph) {
  Rewriter::apply(graph, fold_scale);
}

}  // namespace stridewise::graph
