#pragma once

#include <cstdint>

namespace stridewise {

/// One core's data caches, in bytes.
struct CacheSizes {
  int64_t first;
  int64_t second;
};

/// The same on every call, so that plans agree. Modest sizes where the system does not say.
CacheSizes cache_sizes();

/// How much of the cache that all cores share a job can count on, whatever its real size.
inline constexpr double shared_cache_bytes = 8 << 20;

/// Whether the shared cache and the memory lie across a mesh, as on Intel's servers. One core then
/// gets about half as much from them as it does elsewhere.
bool has_slow_shared_cache();

}  // namespace stridewise
