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

}  // namespace stridewise
