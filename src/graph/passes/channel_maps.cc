#include "graph/passes/channel_maps.h"

#include <cmath>

#include "graph/ir/schema.h"
#include "graph/operators/options.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// The numbers in a constant of shape [count].
std::optional<Floats> list_in(const Tensor* data, int64_t count) {
  if (data == nullptr || data->dtype() != DType::float32 || data->shape() != Dims{count}) {
    return std::nullopt;
  }
  return to_vector<float>(*data);
}

}  // namespace

std::optional<Floats> bias_of(const Graph& graph, const Node& layer, int64_t channels) {
  const ValueId given = input_of(layer, Role::bias);
  return given == no_value ? Floats(channels) : list_in(graph.constant(given), channels);
}

std::vector<Affine> normalization_map(const Graph& graph, const Node& node, int64_t channels,
                                      int channel_axis) {
  const auto [epsilon, axis] = node.options_as<BatchNormalizationAttributes>();
  const auto list = [&](int index) {
    return list_in(graph.constant(node.inputs[index]), channels);
  };
  const std::optional<Floats> gain = list(1);
  const std::optional<Floats> bias = list(2);
  const std::optional<Floats> mean = list(3);
  const std::optional<Floats> variance = list(4);
  if (!gain || !bias || !mean || !variance || channel_axis != axis) {
    return {};
  }

  std::vector<Affine> map(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double scale = (*gain)[channel] / std::sqrt((*variance)[channel] + double{epsilon});
    map[channel] = {scale, (*bias)[channel] - (*mean)[channel] * scale};
  }
  return map;
}

}  // namespace stridewise::graph
