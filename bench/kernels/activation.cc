// The activations that a convolution can fuse, on one thread and within the first-level cache.

#include "kernels/map/activation.h"

#include <array>

#include "cases.h"
#include "core/fail.h"
#include "runtime/memory.h"

namespace stridewise::bench {
namespace {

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
  for (const NamedActivation& named : named_activations) {
    const Activation activation = named.parameters[0].empty()
                                      ? named.activation
                                      : Activation{named.activation.kind, 0.2F, 0.5F};
    add_case(concatenate("activation/", named.name),
             [=](benchmark::State& state) { run_activation(state, activation); });
  }
}

}  // namespace stridewise::bench
