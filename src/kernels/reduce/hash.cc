// The sum of products that UMAC calls NH: each two words are added to keys of their own, and
// multiplied to 64 bits. The keys move on with every vector, so elements cannot trade places
// unseen.

#include "kernels/reduce/hash.h"

#include "kernels/simd/simd.h"

namespace stridewise::kernels {
namespace {

uint64_t hash_bytes(const std::byte* bytes, int64_t count) {
  const hn::ScalableTag<uint32_t> words;
  const hn::ScalableTag<uint64_t> pairs;
  HWY_ALIGN uint64_t lanes[lanes_of<decltype(pairs)>];
  uint64_t seed = 0x9E3779B97F4A7C15;

  // A step of the keys waits for the one before, so several sets take turns.
  constexpr int sets = 4;
  hn::Vec<decltype(pairs)> key_sets[sets];
  for (auto& keys : key_sets) {
    for (uint64_t& lane : lanes) {
      lane = seed = seed * 0xD1342543DE82EF95 + 1;
    }
    keys = hn::Load(pairs, lanes);
  }

  auto sums = hn::Zero(pairs);
  const auto add = [&](const std::byte* source, auto& keys) STRIDEWISE_INLINE {
    // Marsaglia's xorshift.
    keys = hn::Xor(keys, hn::ShiftLeft<7>(keys));
    keys = hn::Xor(keys, hn::ShiftRight<9>(keys));
    const auto keyed = hn::Add(load_bytes(words, source), hn::BitCast(words, keys));
    const auto upper = hn::BitCast(words, hn::ShiftRight<32>(hn::BitCast(pairs, keyed)));
    sums = hn::Add(sums, hn::MulEven(keyed, upper));
  };

  // The hardware's prefetchers stop at the end of each page.
  constexpr int64_t lead = 2048;
  int64_t done = 0;
  constexpr int64_t round = sets * vector_bytes;
  const auto add_round = [&](const std::byte* source) STRIDEWISE_INLINE {
    unroll<sets>([&](int set)
                     STRIDEWISE_INLINE { add(source + set * vector_bytes, key_sets[set]); });
  };
  for (; done + round <= count; done += round) {
    for (int64_t line = 0; line < round; line += 64) {
      __builtin_prefetch(bytes + done + lead + line, 0, 2);
    }
    add_round(bytes + done);
  }
  std::byte rest[round] = {};
  __builtin_memcpy(rest, bytes + done, count - done);
  add_round(rest);

  // `SumOfLanes` ends in a signed addition with GCC's AVX-512 headers, and this sum wraps.
  hn::Store(sums, pairs, lanes);
  uint64_t total = 0;
  for (const uint64_t lane : lanes) {
    total += lane;
  }
  return total;
}

}  // namespace

template <>
const HashKernels& HashKernels::compiled_for<this_isa>() {
  static constexpr HashKernels table = {hash_bytes};
  return table;
}

}  // namespace stridewise::kernels
