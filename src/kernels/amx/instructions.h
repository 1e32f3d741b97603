// AMX: eight tiles of 16 rows by 64 bytes, and instructions that multiply two into a third.
//
// As assembly, they need no compiler flag that would let them appear elsewhere.

#pragma once

#include "kernels/simd/tiles.h"

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define STRIDEWISE_AMX

namespace stridewise::kernels {
namespace {
namespace amx {

inline constexpr int rows = 16;
inline constexpr int row_words = 16;

/// The tiles are usable while one lives. Releasing them keeps a switch of threads cheap, and leaves
/// nothing for another library to trip over.
class Session {
 public:
  /// Tiles 0 to 3 hold sums, 4 and 5 left operands, and 6 and 7 right ones. A product's depth is so
  /// many words.
  HWY_INLINE explicit Session(int64_t depth) {
    const auto bytes = static_cast<uint16_t>(4 * depth);
    const auto words = static_cast<uint8_t>(depth);
    alignas(64) const struct {
      uint8_t palette_and_start[16];
      uint16_t row_bytes[16];
      uint8_t row_counts[16];
    } shapes = {{1},
                {64, 64, 64, 64, bytes, bytes, 64, 64},
                {rows, rows, rows, rows, rows, rows, words, words}};
    asm volatile("ldtilecfg %0" : : "m"(shapes) : "memory");
  }

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  HWY_INLINE ~Session() { asm volatile("tilerelease"); }
};

template <int Tile>
HWY_INLINE void load(const void* first, int64_t stride) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(first), "r"(stride), "i"(Tile));
}

template <int Tile>
HWY_INLINE void store(void* first, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(first), "r"(stride), "i"(Tile) : "memory");
}

/// Every processor that has tiles has this too.
HWY_INLINE void prefetch_to_write(const void* address) {
  asm volatile("prefetchw (%0)" : : "r"(address));
}

enum class Product : uint8_t { bytes, bfloat16 };

/// Bytes are uint8 on the left and int8 on the right.
template <Product Kind, int Sums, int Left, int Right>
HWY_INLINE void multiply() {
  if constexpr (Kind == Product::bytes) {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  } else {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  }
}

}  // namespace amx
}  // namespace
}  // namespace stridewise::kernels

#endif
