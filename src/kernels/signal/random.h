// Random numbers that are a function of a key and a counter: Threefry-2x32 with 20 rounds, from
// Salmon, Moraes, Dror and Shaw. Any thread can therefore make any part of a stream.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

inline constexpr int64_t random_block = 512;

struct RandomKernels {
  template <Isa>
  static const RandomKernels& compiled_for();

  /// Writes block number `block` of the stream: multiples of 2^-24, from 0 up to but not including
  /// 1. Entries `i` and `i + random_block / 2` are the two words of one counter.
  void (*uniform)(uint64_t key, int64_t block, float* numbers);
};

}  // namespace stridewise::kernels
