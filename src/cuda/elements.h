// Loads and stores of elements and chunks. Elements are moved as bits, so only their size matters.

#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda/pad_job.h"
#include "cuda/portable.h"

namespace stridewise::cuda {

struct alignas(chunk_bytes) Chunk {
  uint32_t words[4];
};

STRIDEWISE_HOST_DEVICE Chunk repeated(uint64_t pattern) {
  const auto low = static_cast<uint32_t>(pattern);
  const auto high = static_cast<uint32_t>(pattern >> 32);
  return {{low, high, low, high}};
}

template <int Bits>
struct Elements {
  /// How many make a chunk.
  static constexpr int lanes = chunk_bytes * 8 / Bits;

  /// What holds one in a register, and in memory.
  using Value = std::conditional_t<Bits == 64, uint64_t, uint32_t>;
  using Stored =
      std::conditional_t<Bits <= 8, uint8_t, std::conditional_t<Bits == 16, uint16_t, Value>>;

  /// The element that a repeated pattern has in this lane.
  static STRIDEWISE_HOST_DEVICE Value of_pattern(uint64_t pattern, uint32_t lane) {
    return static_cast<Value>((pattern >> (lane * Bits % 64)) & (~uint64_t{0} >> (64 - Bits)));
  }

  static STRIDEWISE_HOST_DEVICE Chunk pack(const Value (&values)[lanes]) {
    Chunk chunk = {};
    STRIDEWISE_UNROLL
    for (int lane = 0; lane < lanes; ++lane) {
      chunk.words[lane * Bits / 32] += static_cast<uint32_t>(values[lane]) << (lane * Bits % 32);
      if constexpr (Bits == 64) {
        chunk.words[2 * lane + 1] = static_cast<uint32_t>(values[lane] >> 32);
      }
    }
    return chunk;
  }

  template <class Index>
  static STRIDEWISE_HOST_DEVICE Value read(const std::byte* array, Index offset) {
    if constexpr (Bits == 4) {
      return (load<uint8_t>(array, offset / 2) >> (offset % 2 * 4)) & 0xF;
    } else {
      return load<Stored>(array, offset);
    }
  }

  template <class Index>
  static STRIDEWISE_HOST_DEVICE void write(std::byte* array, Index offset, Value value) {
    if constexpr (Bits == 4) {
      // The other half of the byte may be another thread's.
      invert_bits(array, offset / 2, (read(array, offset) ^ value) << (offset % 2 * 4));
    } else {
      store(array, offset, static_cast<Stored>(value));
    }
  }

  /// A chunk of narrow elements from any offset, cut out of the five words from the one it starts
  /// in.
  template <class Index>
  static STRIDEWISE_HOST_DEVICE Chunk read_shifted(const std::byte* array, Index offset) {
    constexpr int per_word = 32 / Bits;
    const std::byte* first = array + offset / per_word * sizeof(uint32_t);
    const uint32_t shift = offset % per_word * Bits;

    Chunk chunk = {};
    auto low = load<uint32_t>(first, 0);
    STRIDEWISE_UNROLL
    for (int word = 0; word < 4; ++word) {
      const auto high = load<uint32_t>(first, word + 1);
      chunk.words[word] = static_cast<uint32_t>((uint64_t{high} << 32 | low) >> shift);
      low = high;
    }
    return chunk;
  }
};

}  // namespace stridewise::cuda
