// The activations that a convolution can fuse, on one thread and within the first-level cache.

#include "kernels/map/activation.h"

#include <array>
#include <utility>

#include "cases.h"
#include "core/fail.h"
#include "runtime/memory.h"

namespace stridewise::bench {
namespace {

using Kind = Activation::Kind;

constexpr auto activations = std::to_array<std::pair<const char*, Activation>>({
    {"relu", Activation::relu()},
    {"leaky_relu", {Kind::leaky_relu, 0.1F}},
    {"sigmoid", {Kind::sigmoid}},
    {"tanh", {Kind::tanh}},
    {"silu", {Kind::silu}},
    {"hard_sigmoid", {Kind::hard_sigmoid, 0.2F, 0.5F}},
    {"hard_swish", {Kind::hard_swish}},
    {"gelu", {Kind::gelu}},
});

void run_activation(benchmark::State& state, const Activation& activation) {
  constexpr int count = 2048;
  alignas(cache_line_bytes) std::array<float, count> source;
  alignas(cache_line_bytes) std::array<float, count> destination;
  for (int index = 0; index < count; ++index) {
    source[index] = 12 * static_cast<float>(index) / count - 6;
  }

  const auto apply = kernels::table<kernels::ActivationKernels>().apply;
  for ([[maybe_unused]] auto iteration : state) {
    apply(activation, source.data(), destination.data(), count);
  }
  state.SetItemsProcessed(state.iterations() * count);
}

}  // namespace

void add_activation_cases() {
  for (const auto& named : activations) {
    add_case(concatenate("activation/", named.first),
             [=](benchmark::State& state) { run_activation(state, named.second); });
  }
}

}  // namespace stridewise::bench
