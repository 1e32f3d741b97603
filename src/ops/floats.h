// How arrays of float32 lie in memory.

#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "runtime/memory.h"

namespace stridewise {

constexpr int64_t float_bytes = sizeof(float);
constexpr int64_t floats_per_cache_line = cache_line_bytes / float_bytes;

inline bool is_float_aligned(const std::byte* address) {
  return reinterpret_cast<uintptr_t>(address) % alignof(float) == 0;
}

/// Room for `floats` that is an odd number of cache lines. Arrays that far apart spread over all
/// the cache's sets.
inline int64_t odd_cache_lines(int64_t floats) {
  return (divide_up(floats, floats_per_cache_line) | 1) * floats_per_cache_line;
}

}  // namespace stridewise
