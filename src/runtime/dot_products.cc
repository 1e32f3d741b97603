#include "runtime/dot_products.h"

#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace stridewise {
namespace {

#if defined(__x86_64__)
// Clang 14 has no name for this feature. Asking is slow under a hypervisor, so the answer is kept.
bool has_avx_vnni() {
  constexpr unsigned avx_vnni_bit = 1U << 4;
  static std::atomic<int> known = -1;
  if (known < 0) {
    unsigned features = 0;
    unsigned ignored = 0;
    __get_cpuid_count(7, 1, &features, &ignored, &ignored, &ignored);
    known = (features & avx_vnni_bit) != 0 ? 1 : 0;
  }
  return known == 1;
}

bool may_use_amx() {
  constexpr unsigned bfloat16_tiles_and_bytes = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  static std::atomic<int> known = -1;
  if (known < 0) {
    unsigned features = 0;
    unsigned ignored = 0;
    __get_cpuid_count(7, 0, &ignored, &ignored, &ignored, &features);
    const bool exists = (features & bfloat16_tiles_and_bytes) == bfloat16_tiles_and_bytes;
    known = exists && syscall(SYS_arch_prctl, request_permission, tile_data) == 0 ? 1 : 0;
  }
  return known == 1;
}
#endif

}  // namespace

bool has_dot_products([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::avx512 ? __builtin_cpu_supports("avx512vnni")
                            : isa == Isa::avx2 && has_avx_vnni();
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#elif defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

bool has_bfloat16_products([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

bool has_tile_products([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::avx512 && may_use_amx();
#else
  return false;
#endif
}

bool has_byte_permutes([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::avx512 && __builtin_cpu_supports("avx512vbmi");
#else
  return false;
#endif
}

}  // namespace stridewise
