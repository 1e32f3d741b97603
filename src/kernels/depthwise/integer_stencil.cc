#include "kernels/depthwise/integer_stencil.h"

#include "kernels/simd/requantize.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

#if HWY_ARCH_X86 && HWY_MAX_BYTES == 64

// A bit for each of a strip's outputs.
using StripMask = uint64_t;
constexpr StripMask whole_strip = ~StripMask{0};

HWY_INLINE StripMask outputs_before(int64_t end) {
  return end >= StripWeights::outputs ? whole_strip : (StripMask{1} << HWY_MAX(end, 0)) - 1;
}

// How a strip's taps are loaded.
enum class Reading : uint8_t { whole, masked, alternate };

template <int Taps>
struct Strip {
  const std::byte* input;  // Where the first tap reads in row 0.
  std::byte* result;
  const StripWeights& weights;
  StripMask exists;
  StripMask meets_data[Taps] = {};

  // Alternate pixels are picked from two vectors.
  StripMask next_meets_data[Taps] = {};
  const int32_t* picks = nullptr;
};

// One vector of words serves all four of sums, whose weights each pick their own byte.
HWY_INLINE Words transposed(Bytes tap) {
  static constexpr uint8_t order[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return hn::BitCast(int32s, hn::TableLookupBytes(tap, hn::LoadDup128(uint8s, order)));
}

// A bit for each row of weights that an input row meets, if it is so far below the first.
template <int Taps, int Stride>
constexpr int meeting(int row) {
  int wanted = 0;
  for (int tap = row % Stride; tap <= row && tap < Taps; tap += Stride) {
    wanted |= 1 << tap;
  }
  return wanted;
}

template <int Taps, int Stride, bool IsSigned, Reading How>
HWY_INLINE void roll_down_strip(const IntegerStencilPatch& patch, const Requantizer& requantizer,
                                const Strip<Taps>& strip) {
  const StencilAxis& rows = patch.rows;
  const int64_t tap_step = patch.columns.input_step;
  int64_t row = rows.first;
  const std::byte* input = strip.input + row * rows.input_step;
  std::byte* result = strip.result;

  const auto read = [&](int tap, bool exists) STRIDEWISE_INLINE {
    const std::byte* const source = input + tap * tap_step;
    const Bytes fill = hn::Set(uint8s, patch.fill);
    Bytes bytes = fill;
    if (exists) {
      bytes = How == Reading::whole
                  ? load_bytes(uint8s, source)
                  : Bytes{_mm512_mask_loadu_epi8(fill.raw, strip.meets_data[tap], source)};
    }
    if (exists && How == Reading::alternate) {
      bytes.raw = _mm512_permutex2var_epi32(
          bytes.raw, _mm512_load_si512(strip.picks),
          _mm512_mask_loadu_epi8(fill.raw, strip.next_meets_data[tap], source + vector_bytes));
    }
    return IsSigned ? hn::Xor(bytes, hn::Set(uint8s, 0x80)) : bytes;
  };
  const auto part_of = [](const int8_t(&weights)[StripWeights::outputs][4],
                          int part) STRIDEWISE_INLINE {
    return load_bytes(int32s, reinterpret_cast<const std::byte*>(&weights) + part * vector_bytes);
  };

  // Only a small window's weights have registers, and the bias and the scales never do.
  Words held[3][4];
  repeat<3 * 4>([&](int index) STRIDEWISE_INLINE {
    held[index / 4][index % 4] = part_of(strip.weights.first_taps[index / 4], index % 4);
  });

  Words sums[Taps][4];  // By the last row of weights that they have met.
  const auto advance = [&](int wanted) STRIDEWISE_INLINE {
    Bytes taps[Taps];
    if (HWY_LIKELY(static_cast<uint64_t>(row++) < static_cast<uint64_t>(rows.size))) {
      repeat<Taps>([&](int tap) STRIDEWISE_INLINE { taps[tap] = read(tap, true); });
    } else {
      repeat<Taps>([&](int tap) STRIDEWISE_INLINE { taps[tap] = read(tap, false); });
    }

    // Rolls cut across the order of memory, which the hardware's prefetchers cannot follow.
    __builtin_prefetch(input + (Taps - 1) * tap_step + 2 * vector_bytes);
    input = pinned(input + rows.input_step);

    // With only three taps, the last byte meets a zero and may be anything.
    Words words[4];
    interleave_quads(taps[0], taps[1], taps[2], taps[HWY_MIN(3, Taps - 1)], words);
    const Words fifth = transposed(taps[Taps - 1]);
    const StripWeights& lists = *pinned(&strip.weights);
    const bool finishes = wanted >> (Taps - 1) != 0;
    repeat<4>([&](int part) STRIDEWISE_INLINE {
      repeat<Taps>([&](int index) STRIDEWISE_INLINE {
        if (const int line = Taps - 1 - index; (wanted >> line & 1) != 0) {
          Words sum =
              line == 0 ? hn::Load(int32s, lists.bias + part * word_lanes) : sums[line - 1][part];
          if constexpr (Taps == 3) {
            sum = dot_quads(sum, words[part], held[line][part]);
          } else {
            sum = dot_quads(sum, words[part], part_of(lists.first_taps[line], part));
            sum = dot_quads(sum, fifth, part_of(lists.fifth_taps[line], part));
          }
          sums[line][part] =
              line < Taps - 1
                  ? sum
                  : requantizer.round(Scaler::of_vector({lists.factors, lists.offsets}, part)(sum));
        }
      });
    });

    if (finishes) {
      const Words(&rounded)[4] = sums[Taps - 1];
      const Bytes bytes = requantizer.pack(rounded[0], rounded[1], rounded[2], rounded[3]);
      How == Reading::whole ? store_bytes(bytes, uint8s, result)
                            : _mm512_mask_storeu_epi8(result, strip.exists, bytes.raw);
      __builtin_prefetch(result + 2 * vector_bytes, 1);
      result += rows.result_step;
    }
  };

  unroll<Taps - 1>([&](auto above) STRIDEWISE_INLINE { advance(meeting<Taps, Stride>(above)); });
  for (int64_t left = rows.outputs - 1; left > 0; --left) {
    unroll<Stride>([&](auto step)
                       STRIDEWISE_INLINE { advance(meeting<Taps, Stride>(Taps - 1 + step)); });
  }
  advance(1 << (Taps - 1));
}

template <int Taps, int Stride, bool IsSigned>
HWY_NOINLINE void roll_down_strips(const IntegerStencilPatch patch) {
  const Requantizer requantizer(patch.epilogue);
  const StencilAxis& columns = patch.columns;
  const int64_t pixels = patch.layout == StripLayout::joined ? columns.outputs : 1;
  const int64_t length = pixels * patch.channels;

  for (int64_t pixel = 0; pixel < columns.outputs; pixel += pixels) {
    const int64_t column = columns.first + pixel * columns.stride;
    const StripWeights* weights = patch.weights;

    for (int64_t start = 0; start < length; start += StripWeights::outputs) {
      Strip<Taps> strip = {patch.input + column * columns.input_step + start,
                           patch.result + pixel * columns.result_step + start, *weights,
                           outputs_before(length - start)};
      weights = weights + 1 == patch.weights + patch.period ? patch.weights : weights + 1;

      // The outputs whose tap reads a column before `bound`.
      const auto reading_before = [&](int64_t bound, int tap) STRIDEWISE_INLINE {
        return outputs_before((bound - column - tap) * patch.channels - start);
      };
      if ((strip.exists & ~reading_before(0, 0) & reading_before(columns.size, Taps - 1)) ==
          whole_strip) {
        roll_down_strip<Taps, Stride, IsSigned, Reading::whole>(patch, requantizer, strip);
        continue;
      }
      repeat<Taps>([&](int tap) STRIDEWISE_INLINE {
        strip.meets_data[tap] =
            strip.exists & ~reading_before(0, tap) & reading_before(columns.size, tap);
      });
      roll_down_strip<Taps, Stride, IsSigned, Reading::masked>(patch, requantizer, strip);
    }
  }
}

template <int Taps, int Stride, bool IsSigned>
HWY_NOINLINE void roll_down_alternate_pixels(const IntegerStencilPatch patch) {
  const Requantizer requantizer(patch.epilogue);
  const StencilAxis& columns = patch.columns;
  const int64_t pixels = StripWeights::outputs / patch.channels;

  const auto pixel_words = static_cast<int32_t>(patch.channels / 4);
  HWY_ALIGN int32_t picks[word_lanes];
  for (int32_t word = 0; word < word_lanes; ++word) {
    picks[word] = word + word / pixel_words * pixel_words;
  }

  for (int64_t pixel = 0; pixel < columns.outputs; pixel += pixels) {
    const int64_t column = columns.first + 2 * pixel;
    Strip<Taps> strip = {
        .input = patch.input + column * patch.channels,
        .result = patch.result + pixel * patch.channels,
        .weights = *patch.weights,
        .exists = outputs_before(HWY_MIN(pixels, columns.outputs - pixel) * patch.channels),
        .picks = picks};
    repeat<Taps>([&](int tap) STRIDEWISE_INLINE {
      const auto within_row = [&](int64_t start) STRIDEWISE_INLINE {
        const int64_t place = (column + tap) * patch.channels + start;
        return ~outputs_before(-place) & outputs_before(columns.size * patch.channels - place);
      };
      strip.meets_data[tap] = within_row(0);
      strip.next_meets_data[tap] = within_row(vector_bytes);
    });
    roll_down_strip<Taps, Stride, IsSigned, Reading::alternate>(patch, requantizer, strip);
  }
}

template <int Taps, int Stride, bool IsSigned>
HWY_INLINE void roll_down_patch(const IntegerStencilPatch& patch) {
  patch.layout == StripLayout::alternate ? roll_down_alternate_pixels<Taps, Stride, IsSigned>(patch)
                                         : roll_down_strips<Taps, Stride, IsSigned>(patch);
}

void integer_stencil(const IntegerStencilPatch& patch) {
  with_constant<2>(patch.taps / 2, [&](auto reach) {
    with_constant<2>(patch.rows.stride, [&](auto stride) {
      constexpr int taps = 2 * reach + 1;
      patch.is_signed ? roll_down_patch<taps, stride, true>(patch)
                      : roll_down_patch<taps, stride, false>(patch);
    });
  });
}

#else
constexpr std::nullptr_t integer_stencil = nullptr;
#endif

}  // namespace

template <>
const IntegerStencilKernels& IntegerStencilKernels::compiled_for<this_isa>() {
  static constexpr IntegerStencilKernels table = {.run = integer_stencil};
  return table;
}

}  // namespace stridewise::kernels
