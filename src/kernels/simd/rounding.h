// Rounds to bfloat16 on the processor's own instructions, which take subnormals for zeros.

#pragma once

#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

/// Even so, only a machine that `has_bfloat16_products` may run these. As assembly, they need no
/// compiler flag that would let the instructions appear elsewhere.
inline constexpr bool can_round = true;

/// Stores the first `count` lanes, or all if there are more.
HWY_INLINE void store_bfloat16(Floats values, uint16_t* destination, int64_t count = float_lanes) {
  const hn::Rebind<uint16_t, hn::ScalableTag<float>> halves;
  hn::Vec<decltype(halves)> rounded;
  asm("vcvtneps2bf16 %1, %0" : "=v"(rounded.raw) : "v"(values.raw));
  count >= float_lanes ? hn::StoreU(rounded, halves, destination)
                       : hn::BlendedStore(rounded, hn::FirstN(halves, count), halves, destination);
}

/// The lanes of `first`, and then those of `second`.
HWY_INLINE auto round_both(Floats first, Floats second) {
  hn::Vec<hn::ScalableTag<uint16_t>> rounded;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(rounded.raw) : "v"(first.raw), "v"(second.raw));
  return rounded;
}

/// Stores two vectors that lie side by side.
HWY_INLINE void store_bfloat16(Floats first, Floats second, uint16_t* destination,
                               int64_t count = 2 * float_lanes) {
  const hn::ScalableTag<uint16_t> halves;
  const auto rounded = round_both(first, second);
  count >= 2 * float_lanes ? hn::StoreU(rounded, halves, destination)
                           : store_first(rounded, halves, destination, count);
}

#else

inline constexpr bool can_round = false;

template <class... Operands>
HWY_INLINE void store_bfloat16(const Operands&... /*operands*/) {
  __builtin_trap();
}

#endif

/// For a result whose epilogue `rounds`.
HWY_INLINE uint16_t* as_bfloat16(float* result) {
  return reinterpret_cast<uint16_t*>(result);
}

}  // namespace
}  // namespace stridewise::kernels
