// Takes finished int32 sums from registers to memory, as they are, scaled to float32, or
// requantised.

#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "kernels/gemm/integer.h"
#include "kernels/map/convert.h"
#include "kernels/simd/integer_vectors.h"

namespace stridewise::kernels {
namespace {

using Result = IntegerEpilogue::Result;

/// Loads a vector of real values. Flipping the top bit turns int8 into uint8, 128 higher.
class Dequantizer {
 public:
  HWY_INLINE explicit Dequantizer(const ByteCodec& codec)
      : flip_(hn::Set(int32s, codec.is_signed ? 0x80 : 0)),
        zero_point_(hn::Add(hn::Set(int32s, codec.zero_point), flip_)),
        scale_(splat(codec.scale)) {}

  HWY_INLINE Floats operator()(const std::byte* elements) const {
    const hn::Rebind<uint8_t, hn::ScalableTag<float>> bytes;
    const Words element = hn::Xor(hn::PromoteTo(int32s, load_bytes(bytes, elements)), flip_);
    return hn::Mul(hn::ConvertTo(floats, hn::Sub(element, zero_point_)), scale_);
  }

 private:
  Words flip_;
  Words zero_point_;
  Floats scale_;
};

/// Applies one vector of a panel's scales, or one filter's to all lanes.
struct Scaler {
  static HWY_INLINE Scaler of_vector(const SumScales& scales, int64_t vector) {
    return {hn::LoadU(floats, scales.factors + vector * word_lanes),
            hn::LoadU(floats, scales.offsets + vector * word_lanes)};
  }

  static HWY_INLINE Scaler of_filter(const SumScales& scales, int64_t filter) {
    return {splat(scales.factors[filter]), splat(scales.offsets[filter])};
  }

  HWY_INLINE Floats operator()(Words sums) const {
    return hn::MulAdd(hn::ConvertTo(floats, sums), factors, offsets);
  }

  /// The same as bits, which are then stored like any sums.
  HWY_INLINE Words bits(Words sums) const { return hn::BitCast(int32s, (*this)(sums)); }

  Floats factors;
  Floats offsets;
};

/// Scales, rounds half to even, shifts and clamps.
class Requantizer {
 public:
  // Results are packed as distances from the lowest, so that saturation does the lower clamp for
  // either type. Where the bounds cross, the highest wins.
  HWY_INLINE explicit Requantizer(const IntegerEpilogue& rule)
      : needs_ceiling_(rule.needs_ceiling) {
    const int32_t lowest = HWY_MIN(rule.lowest, rule.highest);
    ceiling_ = hn::Set(floats, static_cast<float>(rule.highest - rule.zero_point));
    shift_ = hn::Set(int16s, static_cast<int16_t>(rule.zero_point - lowest));
    lowest_ = hn::Set(uint8s, static_cast<uint8_t>(lowest));
  }

  // The branch takes no vector port, and the minimum would.
  HWY_INLINE Words round(Floats steps) const {
    return nearest_integers(HWY_UNLIKELY(needs_ceiling_) ? hn::Min(steps, ceiling_) : steps);
  }

  /// Each 16-byte block of the results comes from that block of the four rounded vectors in turn.
  HWY_INLINE Bytes pack(Words first, Words second, Words third, Words fourth) const {
    const Shorts lower = hn::SaturatedAdd(pack_blocks(first, second), shift_);
    const Shorts upper = hn::SaturatedAdd(pack_blocks(third, fourth), shift_);
    return hn::Add(pack_blocks(lower, upper), lowest_);
  }

 private:
  bool needs_ceiling_;
  Floats ceiling_;
  Shorts shift_;
  Bytes lowest_;
};

/// Reorders what `pack` gave, so that `Run` words from each block in turn make one stretch. With 1
/// that is each vector's results together.
template <int Run>
HWY_INLINE Bytes join_blocks(Bytes results) {
  constexpr int blocks = vector_bytes / block_bytes;
  if constexpr (blocks == 1) {
    return results;
  } else {
    static constexpr auto order = [] {
      std::array<int32_t, word_lanes> words{};
      for (int word = 0; word < word_lanes; ++word) {
        words[word] = word / Run % blocks * 4 + word / Run / blocks * Run + word % Run;
      }
      return words;
    }();
    return hn::BitCast(uint8s, hn::TableLookupLanes(hn::BitCast(int32s, results),
                                                    hn::SetTableIndices(int32s, order.data())));
  }
}

template <int64_t Count, class D>
HWY_INLINE void store_lowest(D d, hn::Vec<D> bytes, std::byte* destination) {
  if constexpr (bytes_of<D> == Count) {
    store_bytes(bytes, d, destination);
  } else {
    const hn::Half<D> half;
    store_lowest<Count>(half, hn::LowerHalf(half, bytes), destination);
  }
}

/// Stores the first `count` bytes, which are at most `Most`, and usually that.
template <int64_t Most>
HWY_INLINE void store_leading(Bytes bytes, std::byte* destination, int64_t count) {
  if (count == Most && std::has_single_bit(uint64_t{Most})) {
    store_lowest<std::bit_floor(uint64_t{Most})>(uint8s, bytes, destination);
  } else if constexpr (vector_bytes == 64) {
    store_first(bytes, uint8s, reinterpret_cast<uint8_t*>(destination), count);
  } else {
    // Pieces of constant size, since a call to memcpy would make the caller spill its sums.
    HWY_ALIGN std::byte staged[vector_bytes];
    store_bytes(bytes, uint8s, staged);
    unroll<std::bit_width(uint64_t{Most - 1})>([&](auto bit) STRIDEWISE_INLINE {
      constexpr int64_t size = 1 << bit;
      if ((count & size) != 0) {
        const int64_t start = count & -2 * size;
        std::memcpy(destination + start, staged + start, size);
      }
    });
  }
}

/// Turns a pixel's sums into the bits of scaled ones.
template <int Vectors>
HWY_INLINE void scale_sums(Words* sums, const SumScales& scales) {
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    sums[vector] = Scaler::of_vector(scales, vector).bits(sums[vector]);
  });
}

/// Stores the first `count` of a pixel's sums, which reach into the last vector.
template <int Vectors>
HWY_INLINE void store_sums(const Words* sums, std::byte* destination, int64_t count) {
  constexpr int last = Vectors - 1;
  unroll<last>([&](int vector) STRIDEWISE_INLINE {
    store_bytes(sums[vector], int32s, destination + vector * vector_bytes);
  });
  store_leading<vector_bytes>(hn::BitCast(uint8s, sums[last]), destination + last * vector_bytes,
                              (count - last * word_lanes) * 4);
}

/// The same in 8 bits, for sums that `requantizer` has rounded.
template <int Vectors>
HWY_INLINE void store_rounded(const Words* rounded, const Requantizer& requantizer,
                              std::byte* destination, int64_t count) {
  const Bytes results = requantizer.pack(rounded[0], rounded[1 % Vectors], rounded[2 % Vectors],
                                         rounded[3 % Vectors]);
  store_leading<Vectors * word_lanes>(join_blocks<1>(results), destination, count);
}

/// The same for sums as they are.
template <int Vectors>
HWY_INLINE void store_quantized(const Words* sums, const Requantizer& requantizer,
                                const SumScales& scales, std::byte* destination, int64_t count) {
  Words rounded[Vectors];
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    rounded[vector] = requantizer.round(Scaler::of_vector(scales, vector)(sums[vector]));
  });
  store_rounded<Vectors>(rounded, requantizer, destination, count);
}

}  // namespace
}  // namespace stridewise::kernels
