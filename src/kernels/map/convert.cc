#include "kernels/map/convert.h"

#include <cstring>

#include "kernels/simd/float_vectors.h"
#include "kernels/simd/requantize.h"
#include "kernels/simd/rounding.h"

namespace stridewise::kernels {
namespace {

constexpr hn::RebindToSigned<decltype(floats)> word_tag;
constexpr hn::Rebind<uint16_t, decltype(floats)> halves;

using WordVector = hn::Vec<decltype(word_tag)>;

HWY_INLINE WordVector word(int32_t bits) {
  return hn::Set(word_tag, bits);
}

HWY_INLINE WordVector load_halves(const std::byte* source) {
  return hn::PromoteTo(word_tag, load_bytes(halves, source));
}

HWY_INLINE void store_halves(WordVector bits, std::byte* destination) {
  store_bytes(hn::DemoteTo(halves, bits), halves, destination);
}

// Each format loads and stores one vector of floats.

struct Float32 {
  static constexpr int64_t bytes = 4;
  static HWY_INLINE Floats load(const std::byte* source) { return load_bytes(floats, source); }
};

// Highway 1.0.3 truncates to bfloat16, where this rounds.
struct BFloat16 {
  static constexpr int64_t bytes = 2;

  static HWY_INLINE Floats load(const std::byte* source) {
    return hn::BitCast(floats, hn::ShiftLeft<16>(load_halves(source)));
  }

  static HWY_INLINE void store(Floats value, std::byte* destination) {
    const auto bits = hn::BitCast(word_tag, value);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), word(1));
    const auto rounded = hn::Add(bits, hn::Add(odd, word(0x7FFF)));

    // Rounding could carry a NaN into infinity or zero, so it is made quiet instead.
    const auto is_nan = hn::Gt(hn::And(bits, word(0x7FFFFFFF)), word(0x7F800000));
    const auto kept = hn::IfThenElse(is_nan, hn::Or(bits, word(0x00400000)), rounded);
    store_halves(hn::And(hn::ShiftRight<16>(kept), word(0xFFFF)), destination);
  }
};

#if HWY_TARGET != HWY_SSE4
struct Float16 {
  static constexpr int64_t bytes = 2;
  static constexpr hn::Rebind<hwy::float16_t, decltype(floats)> narrow{};

  static HWY_INLINE Floats load(const std::byte* source) {
    return hn::PromoteTo(floats, load_bytes(narrow, source));
  }

  static HWY_INLINE void store(Floats value, std::byte* destination) {
    store_bytes(hn::DemoteTo(narrow, value), narrow, destination);
  }
};
#else
// There is no instruction for this, and Highway's stand-in loses infinities and does not round.
struct Float16 {
  static constexpr int64_t bytes = 2;
  static constexpr int32_t bias_difference = (127 - 15) << 23;
  static constexpr int32_t smallest_normal = (127 - 14) << 23;

  static HWY_INLINE Floats load(const std::byte* source) {
    const auto half = load_halves(source);
    const auto magnitude = hn::And(half, word(0x7FFF));
    const auto normal = hn::Add(hn::ShiftLeft<13>(magnitude), word(bias_difference));
    const auto subnormal = hn::Mul(hn::ConvertTo(floats, magnitude), hn::Set(floats, 0x1p-24F));

    auto bits =
        hn::IfThenElse(hn::Lt(magnitude, word(0x400)), hn::BitCast(word_tag, subnormal), normal);
    bits = hn::IfThenElse(hn::Gt(magnitude, word(0x7BFF)), hn::Or(bits, word(0x7F800000)), bits);
    return hn::BitCast(floats, hn::Or(bits, hn::ShiftLeft<16>(hn::Xor(half, magnitude))));
  }

  static HWY_INLINE void store(Floats value, std::byte* destination) {
    const auto magnitude = hn::BitCast(word_tag, hn::Abs(value));
    const auto odd = hn::And(hn::ShiftRight<13>(magnitude), word(1));
    const auto normal =
        hn::ShiftRight<13>(hn::Add(magnitude, hn::Add(odd, word(0xFFF - bias_difference))));
    const auto subnormal =
        hn::ConvertTo(word_tag, hn::Round(hn::Mul(hn::Abs(value), hn::Set(floats, 0x1p24F))));

    auto half = hn::IfThenElse(hn::Lt(magnitude, word(smallest_normal)), subnormal,
                               hn::Min(normal, word(0x7C00)));
    half = hn::IfThenElse(hn::Gt(magnitude, word(0x7F800000)), word(0x7E00), half);
    const auto sign = hn::And(hn::ShiftRight<16>(hn::BitCast(word_tag, value)), word(0x8000));
    store_halves(hn::Or(half, sign), destination);
  }
};
#endif

// Calls `convert(source, destination)` on each `Width` elements, and on a padded copy of the rest.
template <int64_t Width, int64_t SourceBytes, int64_t DestinationBytes, class Convert>
HWY_INLINE void convert_array(const void* source, void* destination, int64_t count,
                              const Convert& convert) {
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(destination);
  for (; count >= Width; count -= Width) {
    convert(from, to);
    from += Width * SourceBytes;
    to += Width * DestinationBytes;
  }

  if (count > 0) {
    std::byte last_source[Width * SourceBytes] = {};
    std::byte last_destination[Width * DestinationBytes] = {};
    std::memcpy(last_source, from, count * SourceBytes);
    std::memcpy(last_destination, to, count * DestinationBytes);
    convert(last_source, last_destination);
    std::memcpy(to, last_destination, count * DestinationBytes);
  }
}

template <bool Adds>
void widen(DType dtype, const std::byte* source, float* destination, int64_t count) {
  STRIDEWISE_DCHECK(dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float32);
  const auto run = [&]<class Format>(Format) {
    convert_array<float_lanes, Format::bytes, 4>(
        source, destination, count, [](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
          const Floats value = Format::load(from);
          store_bytes(Adds ? hn::Add(load_bytes(floats, to), value) : value, floats, to);
        });
  };
  dtype == DType::float16    ? run(Float16())
  : dtype == DType::bfloat16 ? run(BFloat16())
                             : run(Float32());
}

void narrow(DType dtype, const float* source, std::byte* destination, int64_t count) {
  STRIDEWISE_DCHECK(dtype == DType::float16 || dtype == DType::bfloat16);
  const auto run = [&]<class Format>(Format) {
    convert_array<float_lanes, 4, Format::bytes>(
        source, destination, count, [](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
          Format::store(load_bytes(floats, from), to);
        });
  };
  dtype == DType::float16 ? run(Float16()) : run(BFloat16());
}

void round_lines(const RoundedLines& given) {
  constexpr int64_t piece = 256;
  HWY_ALIGN float scaled[piece];
  for (int64_t line = 0; line < given.lines; ++line) {
    std::byte* const halves_of_line = given.destination + given.destination_offsets[line] * 4;
    for (int64_t first = 0; first < given.length; first += piece) {
      const int64_t count = HWY_MIN(piece, given.length - first);
      const float* const values =
          reinterpret_cast<const float*>(given.source + given.source_offsets[line] * 4) + first;
      if (given.factors != nullptr) {
        for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
          const Floats factors = place.load(floats, given.factors + first);
          place.store(hn::Mul(place.load(floats, values), factors), floats, scaled);
        });
      }
      narrow(DType::bfloat16, given.factors != nullptr ? scaled : values,
             halves_of_line + first * 2, count);
    }
    std::memset(halves_of_line + given.length * 2, 0, given.words * 4 - given.length * 2);
  }
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
template <bool Scales>
void round_scaled_lines(const RoundedLines all) {
  for (int64_t line = 0; line < all.lines; ++line) {
    const auto* const source =
        reinterpret_cast<const float*>(all.source) + all.source_offsets[line];
    auto* const results =
        reinterpret_cast<uint16_t*>(all.destination) + 2 * all.destination_offsets[line];
    const auto load = [&](auto place) STRIDEWISE_INLINE {
      const Floats values = place.load(floats, source);
      return Scales ? hn::Mul(values, place.load(floats, all.factors)) : values;
    };

    int64_t start = 0;
    for (; start + 2 * float_lanes <= all.length; start += 2 * float_lanes) {
      store_bfloat16(load(WholeVector{start}), load(WholeVector{start + float_lanes}),
                     results + start);
    }
    for (; start < 2 * all.words; start += float_lanes) {
      const int64_t count = HWY_MIN(HWY_MAX(all.length - start, 0), float_lanes);
      store_bfloat16(load(PartialVector{start, count}), results + start, 2 * all.words - start);
    }
  }
}

void round_lines_natively(const RoundedLines& lines) {
  lines.factors != nullptr ? round_scaled_lines<true>(lines) : round_scaled_lines<false>(lines);
}

void round_pairs(const float* first, const float* second, int32_t* words, int64_t count) {
  // Word `i` takes halves `i` and `i + 16`.
  const WordVector lanes = hn::Iota(word_tag, 0);
  const WordVector order =
      hn::Or(lanes, hn::ShiftLeft<16>(hn::Add(lanes, hn::Set(word_tag, float_lanes))));
  for (int64_t start = 0; start < count; start += float_lanes) {
    const auto both = round_both(hn::LoadU(floats, first + start),
                                 second != nullptr ? hn::LoadU(floats, second + start) : splat(0));
    hn::StoreU(WordVector{_mm512_permutexvar_epi16(order.raw, both.raw)}, word_tag, words + start);
  }
}
#else
constexpr auto round_lines_natively = round_lines;
constexpr std::nullptr_t round_pairs = nullptr;
#endif

void accumulate_quantized(const ByteCodec& codec, const std::byte* source, float* destination,
                          int64_t count) {
  const Dequantizer dequantize(codec);
  convert_array<float_lanes, 1, 4>(
      source, destination, count, [&](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
        store_bytes(hn::Add(load_bytes(floats, to), dequantize(from)), floats, to);
      });
}

void narrow_quantized(const IntegerEpilogue& rule, const float* source, std::byte* destination,
                      int64_t count) {
  const Requantizer requantizer(rule);
  const Floats scale = splat(*rule.scales.factors);
  convert_array<vector_bytes, 4, 1>(
      source, destination, count, [&](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
        const auto part = [&](int index) STRIDEWISE_INLINE {
          return requantizer.round(hn::Mul(load_bytes(floats, from + index * vector_bytes), scale));
        };
        store_bytes(join_blocks<1>(requantizer.pack(part(0), part(1), part(2), part(3))), uint8s,
                    to);
      });
}

bool has_small_halves(const std::byte* source, int64_t count, uint16_t least) {
  using D = hn::ScalableTag<uint16_t>;

  // Doubling drops the sign, and subtracting one sends zero to the top.
  auto lowest = hn::Set(D(), 0xFFFF);
  const auto take = [&](const std::byte* from) STRIDEWISE_INLINE {
    lowest = hn::Min(lowest, hn::Sub(hn::ShiftLeft<1>(load_bytes(D(), from)), hn::Set(D(), 1)));
  };
  for (; count >= lanes_of<D>; count -= lanes_of<D>, source += bytes_of<D>) {
    take(source);
  }
  std::byte rest[bytes_of<D>] = {};
  std::memcpy(rest, source, count * sizeof(uint16_t));
  take(rest);
  return !hn::AllFalse(D(), hn::Lt(lowest, hn::Set(D(), static_cast<uint16_t>(2 * least - 1))));
}

void pair_rows(const std::byte* source, int64_t pairs, int64_t width, std::byte* destination) {
  STRIDEWISE_DCHECK(width % float_lanes == 0);
  const int64_t row_bytes = width * 2;
  for (; pairs > 0; --pairs, source += 2 * row_bytes) {
    for (int64_t start = 0; start < row_bytes; start += vector_bytes / 2) {
      const WordVector pair = hn::Or(load_halves(source + start),
                                     hn::ShiftLeft<16>(load_halves(source + row_bytes + start)));
      store_bytes(pair, word_tag, destination);
      destination += vector_bytes;
    }
  }
}

void pair_centered_rows(DType dtype, const std::byte* source, int64_t row_bytes, int64_t rows,
                        int64_t width, const int32_t* zero_points, std::byte* destination) {
  STRIDEWISE_DCHECK(width % float_lanes == 0);
  const hn::Rebind<uint8_t, decltype(floats)> byte_lanes;
  const auto pair = [](WordVector first, WordVector second)
                        STRIDEWISE_INLINE { return hn::Or(first, hn::ShiftLeft<16>(second)); };

  // Flipping the top bit turns int8 into uint8, 128 higher.
  const WordVector flip = hn::Set(word_tag, dtype == DType::int8 ? 0x80 : 0);
  const WordVector flips = pair(flip, flip);
  for (int64_t column = 0; column < width; column += float_lanes) {
    const WordVector zero = hn::Add(hn::LoadU(word_tag, zero_points + column), flip);
    const auto zeros = hn::BitCast(int16s, pair(zero, zero));
    const auto load = [&](int64_t row) STRIDEWISE_INLINE {
      return hn::PromoteTo(word_tag, load_bytes(byte_lanes, source + row * row_bytes + column));
    };
    const auto store = [&](int64_t row, WordVector second) STRIDEWISE_INLINE {
      store_bytes(hn::Sub(hn::BitCast(int16s, hn::Xor(pair(load(row), second), flips)), zeros),
                  int16s, destination + (row / 2 * width + column) * 4);
    };
    for (int64_t row = 0; row + 1 < rows; row += 2) {
      store(row, load(row + 1));
    }
    if (rows % 2 != 0) {
      store(rows - 1, hn::Xor(zero, flip));
    }
  }
}

void center_to_int16(DType dtype, const std::byte* source, int32_t zero_point, int16_t* destination,
                     int64_t count) {
  STRIDEWISE_DCHECK(dtype == DType::int8 || dtype == DType::uint8);
  using D = hn::ScalableTag<int16_t>;
  const hn::Rebind<uint8_t, D> narrow_lanes;

  // Flipping the top bit turns int8 into uint8, 128 higher.
  const uint8_t flip = dtype == DType::int8 ? 0x80 : 0;
  const auto offset = hn::Set(D(), static_cast<int16_t>(zero_point + flip));
  convert_array<lanes_of<D>, 1, sizeof(int16_t)>(
      source, destination, count, [&](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
        const auto element = hn::Xor(load_bytes(narrow_lanes, from), hn::Set(narrow_lanes, flip));
        store_bytes(hn::Sub(hn::PromoteTo(D(), element), offset), D(), to);
      });
}

}  // namespace

template <>
const ConvertKernels& ConvertKernels::compiled_for<this_isa>() {
  static constexpr ConvertKernels table = {
      .widen = kernels::widen<false>,
      .accumulate = kernels::widen<true>,
      .narrow = kernels::narrow,
      .round_lines = kernels::round_lines,
      .round_lines_natively = kernels::round_lines_natively,
      .round_pairs = kernels::round_pairs,
      .accumulate_quantized = kernels::accumulate_quantized,
      .narrow_quantized = kernels::narrow_quantized,
      .has_small_halves = kernels::has_small_halves,
      .pair_rows = kernels::pair_rows,
      .pair_centered_rows = kernels::pair_centered_rows,
      .center_to_int16 = kernels::center_to_int16,
  };
  return table;
}

}  // namespace stridewise::kernels
