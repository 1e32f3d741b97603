// Which instruction set the kernels run on.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace stridewise {

/// The sets that this build has kernels for, from the least capable up.
#if defined(__x86_64__)
enum class Isa : uint8_t { sse4, avx2, avx512 };
#else
enum class Isa : uint8_t { neon };
#endif

std::string_view to_string(Isa isa);

/// Those that this processor can run, from the least capable up.
std::vector<Isa> supported_isas();

/// The most capable one that `STRIDEWISE_MAX_ISA` allows, unless `set_active_isa` chose another.
Isa active_isa();

/// For tests and benchmarks. Plans that exist already keep their kernels.
void set_active_isa(Isa isa);

}  // namespace stridewise
