// Everything that a cost model may know about the processor.
//
// A model counts what an algorithm does, and a `Machine` says what each of those things takes. The
// thread count is no part of it: two algorithms may round differently, so a choice that depended on
// that count would change the results.

#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "runtime/isa.h"

namespace stridewise {

/// What one core takes, in cycles. `stridewise_fit_machine` measures each.
struct Rates {
  // For one vector, among many that do not wait for each other.
  double multiply_add;         ///< In a full register tile.
  double narrow_multiply_add;  ///< In a tile that is one vector wide, and so bound by its loads.
  double vector_operation;  ///< An addition, a shuffle or a conversion, with its operands' loads.
  double unaligned_load;    ///< With the multiply-add that it feeds.
  double vector_store;      ///< Of a finished sum, through the epilogue.
  double transposed_vector;

  double scattered_element;  ///< Moving one element alone.

  // For one byte, from ever further away.
  double cached_byte;   ///< The core's own caches.
  double fetched_byte;  ///< A mix of those and the shared one, as for a layer's operands.
  double shared_cache_byte;
  double memory_byte;
  double contended_memory_byte;  ///< While the other cores read from memory too.

  // Before any element moves.
  double kernel_call;
  double gather_call;  ///< Cutting a block and its borders into boxes.

  double nanosecond;
};

/// Arithmetic whose operands are prefetched meanwhile, which hides much of the shorter of the two.
constexpr double overlapped_cycles(double arithmetic, double fetching) {
  constexpr double unhidden_share = 0.3;
  return std::max(arithmetic, fetching) + unhidden_share * std::min(arithmetic, fetching);
}

/// The rates of a family of processors.
struct Profile {
  std::string_view name;
  Rates rates;
};

/// For a core with two FMA units and two loads a cycle.
extern const Profile generic_profile;

/// The same where the shared cache and the memory lie across a mesh, as on Intel's servers.
extern const Profile mesh_profile;

/// For AVX-512 on AMD's Zen 4, which takes each vector through 256-bit units in two turns.
extern const Profile zen4_profile;

/// In bytes. The defaults stand in where the system does not say.
struct CacheSizes {
  int64_t first = 32 << 10;
  int64_t second = 512 << 10;

  /// How much of the cache that all cores share a job can count on, whatever its real size.
  int64_t shared = 8 << 20;
};

struct Machine {
  /// Whether a miss in the second level costs much more than a usual fetch.
  bool has_slow_shared_cache() const { return rates.shared_cache_byte > 1.5 * rates.fetched_byte; }

  /// How much a task may keep coming back to. It shares the second level with the weights and the
  /// output that stream through, and where a miss costs more it keeps further from the limit.
  int64_t resident_bytes() const { return caches.second / (has_slow_shared_cache() ? 4 : 2); }

  /// Whether layers may hand each other bfloat16. The kernel for tiles stores only float32.
  bool rounds_activations() const { return has_bfloat16_products && !has_tile_products; }

  /// How many threads are worth using on a job of so many cycles.
  int threads_for_cycles(double cycles) const;

  Isa isa;
  bool has_dot_products = false;       ///< VNNI, or Arm's, for the vectors of `isa`.
  bool has_bfloat16_products = false;  ///< `vdpbf16ps`.
  bool has_tile_products = false;      ///< AMX.
  int64_t cores = 1;                   ///< The processor's own, whatever the thread count.
  CacheSizes caches = {};
  Rates rates = generic_profile.rates;
};

/// The profile of this processor's family, for the vectors of `isa`.
const Profile& detected_profile(Isa isa);

/// This processor, on the active instruction set. The rest never changes, so that plans agree.
Machine active_machine();

}  // namespace stridewise
