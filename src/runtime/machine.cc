#include "runtime/machine.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "runtime/dot_products.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr Rates generic_rates = {.multiply_add = 0.53,
                                 .narrow_multiply_add = 0.85,
                                 .vector_operation = 0.75,
                                 .unaligned_load = 1.3,
                                 .vector_store = 2,
                                 .transposed_vector = 4.6,
                                 .scattered_element = 1.2,
                                 .cached_byte = 0.0375,
                                 .fetched_byte = 0.07,
                                 .shared_cache_byte = 1.0 / 20,
                                 .memory_byte = 1.0 / 11,
                                 .contended_memory_byte = 1.0 / 5,
                                 .kernel_call = 100,
                                 .gather_call = 600,
                                 .nanosecond = 3};

constexpr Rates across_a_mesh(Rates rates) {
  rates.shared_cache_byte = 1.0 / 8;
  rates.memory_byte = 1.0 / 7;
  return rates;
}

constexpr Rates zen4_rates = {.multiply_add = 1.04,
                              .narrow_multiply_add = 1.04,
                              .vector_operation = 1.07,
                              .unaligned_load = 2.45,
                              .vector_store = 3.6,
                              .transposed_vector = 4.1,
                              .scattered_element = 1.13,
                              .cached_byte = 0.068,
                              .fetched_byte = 0.078,
                              .shared_cache_byte = 0.042,
                              .memory_byte = 0.18,
                              .contended_memory_byte = 0.34,
                              .kernel_call = 99,
                              .gather_call = 745,
                              .nanosecond = 3.5};

CacheSizes detected_caches() {
  CacheSizes found;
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
}

}  // namespace

constexpr Profile generic_profile = {"generic", generic_rates};
constexpr Profile mesh_profile = {"mesh", across_a_mesh(generic_rates)};
constexpr Profile zen4_profile = {"zen4", zen4_rates};

int Machine::threads_for_cycles(double cycles) const {
  return threads_for(cycles / rates.nanosecond);
}

const Profile& detected_profile([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (__builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f")) {
    return mesh_profile;
  }

  // The one member of its family, 19h, that has AVX-512.
  if (isa == Isa::avx512 && __builtin_cpu_is("amdfam19h")) {
    return zen4_profile;
  }
#endif
  return generic_profile;
}

Machine active_machine() {
  static const CacheSizes caches = detected_caches();
  static const int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);

  const Isa isa = active_isa();
  return {.isa = isa,
          .has_dot_products = has_dot_products(isa),
          .has_bfloat16_products = has_bfloat16_products(isa),
          .has_tile_products = has_tile_products(isa),
          .cores = cores,
          .caches = caches,
          .rates = detected_profile(isa).rates};
}

}  // namespace stridewise
