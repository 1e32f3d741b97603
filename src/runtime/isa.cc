#include "runtime/isa.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/fail.h"
#include "core/names.h"
#include "runtime/environment.h"
#include "stridewise/runtime.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace stridewise {
namespace {

struct Description {
  std::string_view name;
  bool (*is_supported)();
};

#if defined(__x86_64__)
// Clang 14 has no name for this feature.
bool has_f16c() {
  unsigned features = 0;
  unsigned ignored = 0;
  __get_cpuid(1, &ignored, &ignored, &features, &ignored);
  return (features & bit_F16C) != 0;
}
#endif

// In the order of the enumerators. Each needs all before it, and covers the compiler flags that
// src/kernels/CMakeLists.txt gives it.
#if defined(__x86_64__)
constexpr std::array<Description, 3> descriptions = {{
    {"sse4", [] { return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt"); }},
    {"avx2",
     [] {
       return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
              __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") && has_f16c();
     }},
    {"avx512",
     [] {
       return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
              __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
              __builtin_cpu_supports("avx512cd");
     }},
}};
#else
constexpr std::array<Description, 1> descriptions = {{{"neon", [] { return true; }}}};
#endif

Isa best_allowed_isa() {
  const std::vector<Isa> supported = supported_isas();
  if (supported.empty()) {
    fail("this processor lacks ", descriptions[0].name, ", the least that Stridewise needs");
  }

  const auto cap = environment_variable("STRIDEWISE_MAX_ISA");
  if (!cap) {
    return supported.back();
  }
  const Description& capped = find_by_name(descriptions, *cap, "STRIDEWISE_MAX_ISA");
  return std::min(supported.back(), static_cast<Isa>(&capped - descriptions.data()));
}

// Not a local static, whose guard a forked child could inherit locked.
constexpr auto unchosen = static_cast<Isa>(descriptions.size());
std::atomic<Isa> chosen_isa = unchosen;

}  // namespace

std::string_view to_string(Isa isa) {
  return descriptions[static_cast<size_t>(isa)].name;
}

std::vector<Isa> supported_isas() {
#if defined(__x86_64__)
  // A static constructor may call us before the one that does this has run.
  __builtin_cpu_init();
#endif

  std::vector<Isa> supported;
  while (supported.size() < descriptions.size() && descriptions[supported.size()].is_supported()) {
    supported.push_back(static_cast<Isa>(supported.size()));
  }
  return supported;
}

Isa active_isa() {
  Isa isa = chosen_isa.load(std::memory_order_relaxed);
  if (isa == unchosen) {
    const Isa best = best_allowed_isa();
    return chosen_isa.compare_exchange_strong(isa, best) ? best : isa;
  }
  return isa;
}

void set_active_isa(Isa isa) {
  chosen_isa.store(isa, std::memory_order_relaxed);
}

std::string_view instruction_set() {
  return to_string(active_isa());
}

}  // namespace stridewise
