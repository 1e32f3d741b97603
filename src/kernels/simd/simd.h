// What kernel sources need on top of Highway. Only they may include this, and whatever they define
// belongs in an unnamed namespace, because each is compiled several times.

#pragma once

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/check.h"
#include "runtime/isa.h"

// Lambdas in inner loops must vanish, or the vectors that they capture go through memory.
#define STRIDEWISE_INLINE __attribute__((always_inline))

// Given the choice, Clang would first store an operand that is in a register.
#if defined(__clang__)
#define STRIDEWISE_VECTOR_OR_MEMORY "v"
#else
#define STRIDEWISE_VECTOR_OR_MEMORY "vm"
#endif

namespace stridewise::kernels {

namespace hn = hwy::HWY_NAMESPACE;

namespace {

inline constexpr Isa this_isa = Isa::STRIDEWISE_ISA;

inline constexpr int vector_registers = HWY_ARCH_X86 && HWY_MAX_BYTES < 64 ? 16 : 32;

template <class D>
constexpr int64_t lanes_of = hn::MaxLanes(D());

template <class D>
constexpr int64_t bytes_of = lanes_of<D> * sizeof(hn::TFromD<D>);

inline constexpr int64_t vector_bytes = bytes_of<hn::ScalableTag<uint8_t>>;

// The smallest vector that every instruction set has, and the reach of most shuffles.
inline constexpr int64_t block_bytes = 16;

/// Loads from any address, whatever the lanes' type.
template <class D>
HWY_INLINE hn::Vec<D> load_bytes(D d, const std::byte* source) {
  const hn::Repartition<uint8_t, D> bytes;
  return hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(source)));
}

template <class D>
HWY_INLINE void store_bytes(hn::Vec<D> vector, D /*d*/, std::byte* destination) {
  const hn::Repartition<uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, reinterpret_cast<uint8_t*>(destination));
}

/// Stores the first `count` lanes and leaves the memory after them alone.
template <class D>
HWY_INLINE void store_first(hn::Vec<D> vector, D d, hn::TFromD<D>* destination, int64_t count) {
  if constexpr (bytes_of<D> == 64) {
    hn::BlendedStore(vector, hn::FirstN(d, count), d, destination);
  } else if constexpr (lanes_of<D> == 1) {
    if (count > 0) {
      hn::StoreU(vector, d, destination);
    }
  } else if constexpr (sizeof(*destination) >= 4) {
    // Narrower masked stores are missing, or very slow on AMD. Halving takes three steps at most.
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, vector);
    if (count >= lanes_of<D> / 2) {
      hn::StoreU(rest, half, destination);
      rest = hn::UpperHalf(half, vector);
      destination += lanes_of<D> / 2;
      count -= lanes_of<D> / 2;
    }
    store_first(rest, half, destination, count);
  } else {
    HWY_ALIGN hn::TFromD<D> lanes[lanes_of<D>];
    hn::Store(vector, d, lanes);
    __builtin_memcpy(destination, lanes, count * sizeof(lanes[0]));
  }
}

/// Loads the first `count` lanes, and zeros.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* source, int64_t count) {
  if constexpr (bytes_of<D> == 64) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, source);
  } else if constexpr (lanes_of<D> == 1) {
    return count > 0 ? hn::LoadU(d, source) : hn::Zero(d);
  } else if constexpr (sizeof(*source) >= 4) {
    // AMD does not promise that a narrower masked load cannot fault.
    const hn::Half<D> half;
    const int64_t skipped = count >= lanes_of<D> / 2 ? lanes_of<D> / 2 : 0;
    const auto rest = load_first(half, source + skipped, count - skipped);
    return skipped > 0 ? hn::Combine(d, rest, hn::LoadU(half, source))
                       : hn::Combine(d, hn::Zero(half), rest);
  } else {
    HWY_ALIGN hn::TFromD<D> lanes[lanes_of<D>] = {};
    __builtin_memcpy(lanes, source, count * sizeof(lanes[0]));
    return hn::Load(d, lanes);
  }
}

/// Calls `body(0)` to `body(Count - 1)` with constants, so that an array of vectors that they index
/// can live in registers.
template <int Count, class Body>
HWY_INLINE void unroll(const Body& body) {
  [&]<int... Index>(std::integer_sequence<int, Index...>) STRIDEWISE_INLINE {
    (body(std::integral_constant<int, Index>()), ...);
  }
  (std::make_integer_sequence<int, Count>());
}

/// Covers `count` items with pieces of `width`, for `count >= width`. The last piece steps back to
/// overlap its neighbour, which spares a scalar tail.
template <class Body>
HWY_INLINE void cover(int64_t count, int64_t width, const Body& body) {
  for (int64_t start = 0; start < count - width; start += width) {
    body(start);
  }
  body(count - width);
}

}  // namespace
}  // namespace stridewise::kernels
