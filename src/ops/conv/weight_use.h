// How a layer's weights will be used, which decides what packing them is worth.

#pragma once

#include <cstdint>

namespace stridewise {

enum class WeightUse : uint8_t {
  single,    ///< Packing is paid for by the only call that will use the result.
  repeated,  ///< It is paid for once.
  in_turn,   ///< The same, and between calls other layers push the result out of the caches.
  varied,    ///< As the last, and inputs of many sizes should make do with few packed forms.
};

constexpr bool is_in_network(WeightUse use) {
  return use == WeightUse::in_turn || use == WeightUse::varied;
}

}  // namespace stridewise
