#include "runtime/caches.h"

#include <unistd.h>

#include <algorithm>

namespace stridewise {

CacheSizes cache_sizes() {
  static const CacheSizes sizes = [] {
    CacheSizes found = {32 << 10, 512 << 10};
#ifdef _SC_LEVEL2_CACHE_SIZE
    // Virtual machines report odd sizes, and a very large second level is shared among cores.
    const auto read = [](int name, int64_t& size, int64_t least, int64_t most) {
      const int64_t reported = sysconf(name);
      size = reported > 0 ? std::clamp(reported, least, most) : size;
    };
    read(_SC_LEVEL1_DCACHE_SIZE, found.first, 16 << 10, 64 << 10);
    read(_SC_LEVEL2_CACHE_SIZE, found.second, 256 << 10, 2 << 20);
#endif
    return found;
  }();
  return sizes;
}

bool has_slow_shared_cache() {
#if defined(__x86_64__)
  return __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

}  // namespace stridewise
