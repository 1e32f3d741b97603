// The machine that the environment asks for.

#pragma once

#include <cstddef>

namespace stridewise::ascend {

inline constexpr int most_devices = 64;

struct Settings {
  int device_count = 0;
  size_t device_bytes = 0;
};

/// Throws if any of the runtime's variables is wrong, and the first time also prints why.
const Settings& settings();

}  // namespace stridewise::ascend
