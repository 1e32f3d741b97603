#include "kernels/signal/random.h"

#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

constexpr hn::ScalableTag<uint32_t> random_words;
using RandomWords = hn::Vec<hn::ScalableTag<uint32_t>>;

HWY_INLINE void threefry(const uint32_t (&keys)[3], RandomWords& first, RandomWords& second) {
  const auto add_keys = [&](uint32_t turn) STRIDEWISE_INLINE {
    first = hn::Add(first, hn::Set(random_words, keys[turn % 3]));
    second = hn::Add(second, hn::Set(random_words, keys[(turn + 1) % 3] + turn));
  };

  add_keys(0);
  unroll<20>([&](auto round) STRIDEWISE_INLINE {
    constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    first = hn::Add(first, second);
    second = hn::Xor(hn::RotateRight<32 - rotations[round % 8]>(second), first);
    if (round % 4 == 3) {
      add_keys(round / 4 + 1);
    }
  });
}

HWY_INLINE Floats as_fractions(RandomWords words) {
  return hn::Mul(hn::ConvertTo(floats, hn::BitCast(integers, hn::ShiftRight<8>(words))),
                 splat(0x1p-24F));
}

void uniform_block(uint64_t key, int64_t block, float* numbers) {
  constexpr int64_t half = random_block / 2;
  const auto low = static_cast<uint32_t>(key);
  const auto high = static_cast<uint32_t>(key >> 32);
  const uint32_t keys[] = {low, high, low ^ high ^ 0x1BD11BDA};
  for (int64_t start = 0; start < half; start += float_lanes) {
    const uint64_t counter = block * half + start;
    RandomWords first = hn::Iota(random_words, static_cast<uint32_t>(counter));
    RandomWords second = hn::Set(random_words, static_cast<uint32_t>(counter >> 32));
    threefry(keys, first, second);
    hn::StoreU(as_fractions(first), floats, numbers + start);
    hn::StoreU(as_fractions(second), floats, numbers + half + start);
  }
}

}  // namespace

template <>
const RandomKernels& RandomKernels::compiled_for<this_isa>() {
  static constexpr RandomKernels table = {uniform_block};
  return table;
}

}  // namespace stridewise::kernels
