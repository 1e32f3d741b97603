// The integer instructions that Highway 1.0.3 lacks: dot products and saturating packs.
//
// The dot products are extensions that a processor may or may not have. Spelling them in assembly
// lets them into kernels that are compiled for the plain instruction set, and keeps the compiler
// from using them anywhere else.

#pragma once

#include "kernels/simd/float_vectors.h"

#if HWY_ARCH_X86 && HWY_MAX_BYTES == 64
#define STRIDEWISE_X86(name) _mm512_##name
#define STRIDEWISE_VNNI(name, sums, input, weights) \
  asm(name " %2, %1, %0" : "+v"(sums) : "v"(input), "v"(weights))
#elif HWY_ARCH_X86 && HWY_MAX_BYTES == 32
#define STRIDEWISE_X86(name) _mm256_##name
// If GCC may move it, 16 registers are too few for a tile.
#define STRIDEWISE_VNNI(name, sums, input, weights) \
  asm volatile("%{vex%} " name " %2, %1, %0" : "+v"(sums) : "v"(input), "v"(weights))
#elif HWY_ARCH_X86
#define STRIDEWISE_X86(name) _mm_##name
#endif

namespace stridewise::kernels {
namespace {

inline constexpr hn::ScalableTag<int32_t> int32s;
inline constexpr hn::ScalableTag<int16_t> int16s;
inline constexpr hn::ScalableTag<uint8_t> uint8s;

/// A vector of sums, or of words that hold four bytes or two int16.
using Words = hn::Vec<hn::ScalableTag<int32_t>>;
using Shorts = hn::Vec<hn::ScalableTag<int16_t>>;
using Bytes = hn::Vec<hn::ScalableTag<uint8_t>>;

inline constexpr int64_t word_lanes = vector_bytes / 4;

// `add_pairs`, `dot_pairs` and `dot_quads` each add all the products within a word to its sum. The
// last two may need an extension, and `dot_quads` takes signed weights.

#if HWY_ARCH_X86

// Left to itself, GCC computes all of a step's products before adding any, and spills them. It
// also lets the sums wander until it must spill those, which only assembly prevents.
HWY_INLINE Words add_pairs(Words sums, Words input, Words weights) {
#if HWY_TARGET <= HWY_AVX2
  decltype(sums.raw) products;
  asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
               : "+v"(sums.raw), "=&v"(products)
               : "v"(input.raw), STRIDEWISE_VECTOR_OR_MEMORY(weights.raw));
#else
  sums = hn::Add(sums, Words{STRIDEWISE_X86(madd_epi16)(input.raw, weights.raw)});
  asm volatile("" : "+v"(sums.raw));
#endif
  return sums;
}

/// Like `dot_quads`. Each pair of products must fit int16.
HWY_INLINE Words add_small_quads(Words sums, Words input, Words weights) {
#if HWY_TARGET == HWY_AVX2
  HWY_ALIGN static constexpr int16_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  __m256i products;
  asm volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
               : "+x"(sums.raw), "=&x"(products)
               : "x"(input.raw), "x"(weights.raw), "m"(ones));
  return sums;
#else
  const Words pairs{STRIDEWISE_X86(maddubs_epi16)(input.raw, weights.raw)};
  return add_pairs(sums, pairs, hn::Set(int32s, 0x0001'0001));
#endif
}

/// Adds each pair of products of unsigned and signed bytes to its half of a word, as int16.
HWY_INLINE Words add_short_quads(Words halves, Words input, Words weights) {
#if HWY_TARGET <= HWY_AVX2
  decltype(halves.raw) pairs;
  asm volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
               : "+v"(halves.raw), "=&v"(pairs)
               : "v"(input.raw), "v"(weights.raw));
  return halves;
#else
  return Words{_mm_add_epi16(halves.raw, _mm_maddubs_epi16(input.raw, weights.raw))};
#endif
}

/// Rounds half to even. Whatever is too low for int32 becomes its lowest value.
HWY_INLINE Words nearest_integers(Floats values) {
  return Words{STRIDEWISE_X86(cvtps_epi32)(values.raw)};
}

/// Narrows with saturation. Each 16-byte block holds that of `first`, then that of `second`.
HWY_INLINE Shorts pack_blocks(Words first, Words second) {
  return Shorts{STRIDEWISE_X86(packs_epi32)(first.raw, second.raw)};
}

HWY_INLINE Bytes pack_blocks(Shorts first, Shorts second) {
  return Bytes{STRIDEWISE_X86(packus_epi16)(first.raw, second.raw)};
}

#else

HWY_INLINE Words add_pairs(Words sums, Words input, Words weights) {
  const int16x8_t left = vreinterpretq_s16_s32(input.raw);
  const int16x8_t right = vreinterpretq_s16_s32(weights.raw);
  const int32x4_t lower = vmull_s16(vget_low_s16(left), vget_low_s16(right));
  return hn::Add(sums, Words(vpaddq_s32(lower, vmull_high_s16(left, right))));
}

HWY_INLINE Words nearest_integers(Floats values) {
  return Words(vcvtnq_s32_f32(values.raw));
}

HWY_INLINE Shorts pack_blocks(Words first, Words second) {
  return Shorts(vqmovn_high_s32(vqmovn_s32(first.raw), second.raw));
}

HWY_INLINE Bytes pack_blocks(Shorts first, Shorts second) {
  return Bytes(vqmovun_high_s16(vqmovun_s16(first.raw), second.raw));
}

#endif

/// Makes a word of each lane of four vectors, in the order of `interleaved_lane`.
HWY_INLINE void interleave_quads(Bytes first, Bytes second, Bytes third, Bytes fourth,
                                 Words (&quads)[4]) {
  const Shorts lower[] = {hn::BitCast(int16s, hn::InterleaveLower(uint8s, first, second)),
                          hn::BitCast(int16s, hn::InterleaveLower(uint8s, third, fourth))};
  const Shorts upper[] = {hn::BitCast(int16s, hn::InterleaveUpper(uint8s, first, second)),
                          hn::BitCast(int16s, hn::InterleaveUpper(uint8s, third, fourth))};
  quads[0] = hn::BitCast(int32s, hn::InterleaveLower(int16s, lower[0], lower[1]));
  quads[1] = hn::BitCast(int32s, hn::InterleaveUpper(int16s, lower[0], lower[1]));
  quads[2] = hn::BitCast(int32s, hn::InterleaveLower(int16s, upper[0], upper[1]));
  quads[3] = hn::BitCast(int32s, hn::InterleaveUpper(int16s, upper[0], upper[1]));
}

#if defined(STRIDEWISE_VNNI)

#define STRIDEWISE_DOT_PRODUCTS
inline constexpr bool quads_are_signed = false;

HWY_INLINE Words dot_quads(Words sums, Words input, Words weights) {
  STRIDEWISE_VNNI("vpdpbusd", sums.raw, input.raw, weights.raw);
  return sums;
}

HWY_INLINE Words dot_pairs(Words sums, Words input, Words weights) {
  STRIDEWISE_VNNI("vpdpwssd", sums.raw, input.raw, weights.raw);
  return sums;
}

#elif !HWY_ARCH_X86

#define STRIDEWISE_DOT_PRODUCTS
inline constexpr bool quads_are_signed = true;

HWY_INLINE Words dot_quads(Words sums, Words input, Words weights) {
  asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
      : "+w"(sums.raw)
      : "w"(input.raw), "w"(weights.raw));
  return sums;
}

inline constexpr auto dot_pairs = add_pairs;

#endif

}  // namespace
}  // namespace stridewise::kernels
