#include "stress/workload.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

constexpr int64_t channels = 16;
constexpr int64_t window = channels * 9;

// With edge padding, a constant input gives a constant output.
const ConvOptions same_size = {.pads = 1, .pad_mode = PadMode::edge};

graph::Program make_network() {
  Network net;
  const ValueId padded =
      net.node("Pad", {net.input("x"), net.list({0, 0, 1, 1, 0, 0, 1, 1})}, {{"mode", "edge"}});
  const ValueId sums = net.node("Conv", {padded, net.constant(learned_looking_ones(8, channels))});
  const ValueId pooled = net.node("GlobalAveragePool", {net.node("Relu", {sums})});
  net.output(
      net.node("Gemm", {net.node("Flatten", {pooled}), net.constant(Tensor::full({8, 3}, 0.125))}));
  return net.compile();
}

template <class T = float>
bool is_filled_with(const Tensor& tensor, int64_t expected) {
  const auto* values = static_cast<const T*>(tensor.data());
  const auto is_near = [&](T value) { return std::abs(value - static_cast<T>(expected)) < 0.1; };
  return tensor.size() > 0 && std::all_of(values, values + tensor.size(), is_near);
}

bool is_refused(const Conv& layer, const View& x) {
  try {
    layer(x);
  } catch (const Error& error) {
    return std::string_view(error.what()).find("channels") != std::string_view::npos;
  }
  return false;
}

}  // namespace

Tensor learned_looking_ones(int64_t filters, int64_t inputs) {
  Tensor w = Tensor::empty({filters, inputs, 3, 3});
  auto* const weights = static_cast<float*>(w.data());
  for (int64_t index = 0; index < w.size(); ++index) {
    weights[index] = index / 9 % 2 == 0 ? 3.5F : -1.5F;
  }
  return w;
}

Workload::Workload()
    : w_(learned_looking_ones(channels, channels)),
      dense_(w_, {}, same_size),
      depthwise_(Tensor::full({channels, 1, 3, 3}, 1), {},
                 {.pads = 1, .groups = channels, .pad_mode = PadMode::wrap}),
      quantized_(Tensor::full(w_.shape(), 1, DType::int8), {}, same_size),
      transposed_(Tensor::full({channels, 4, 2, 2}, 1), {}, {.strides = 2}),
      network_(make_network()) {}

bool Workload::call(int kind, int64_t width) const {
  // Callers that mixed up their buffers would see each other's values.
  const int64_t value = 1 + width % 5;
  const Dims shape = {1, channels, 4, width};
  const Tensor x = Tensor::full(shape, value);

  switch (kind) {
    case 0:
      return is_filled_with(pad(x.permute({0, 3, 2, 1}), {0, 1, 2, 3}, {.value = value}), value);
    case 1:
      return is_filled_with(conv(x, w_, {}, same_size), value * window);
    case 2:
      return is_filled_with(dense_(x), value * window);
    case 3:
      return is_filled_with(depthwise_(copy(x, Layout::channels_last)), value * 9);
    case 4:
      return is_filled_with<int32_t>(quantized_(Tensor::full(shape, value, DType::uint8)),
                                     value * window);
    case 5:
      return is_filled_with(transposed_(x), value * channels);
    case 6:
      return is_filled_with(network_.run({{"x", x}})[0], value * window);
    default:
      return is_refused(dense_, x.slice(1, {.start = 1}));
  }
}

}  // namespace stridewise::testing
