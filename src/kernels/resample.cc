#include "kernels/resample.h"

#include "kernels/simd.h"

namespace stridewise::kernels {
namespace {

struct Maximum {
  static constexpr bool weighted = false;

  template <class V>
  static HWY_INLINE V start(V value, V /*weight*/) {
    return value;
  }

  template <class V>
  static HWY_INLINE V add(V best, V value, V /*weight*/) {
    if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
      return hn::IfThenElse(hn::Or(hn::Gt(value, best), hn::IsNaN(value)), value, best);
    } else {
      return hn::Max(best, value);
    }
  }
};

struct WeightedSum {
  static constexpr bool weighted = true;

  template <class V>
  static HWY_INLINE V start(V value, V weight) {
    return hn::Mul(value, weight);
  }

  template <class V>
  static HWY_INLINE V add(V sum, V value, V weight) {
    return hn::MulAdd(value, weight, sum);
  }
};

template <class T>
HWY_INLINE T element_with_bits(uint64_t bits) {
  T element;
  __builtin_memcpy(&element, &bits, sizeof(T));
  return element;
}

// Combines `Vectors` vectors that start `offset` bytes into each of `count` sources.
template <class Rule, int Vectors, class D, class Source>
HWY_INLINE void combine_vectors(D d, const Source& source, int64_t count, const double* weights,
                                int64_t weight_stride, int64_t offset, std::byte* destination) {
  const auto weight_of = [&](int64_t tap) STRIDEWISE_INLINE {
    return hn::Set(d,
                   static_cast<hn::TFromD<D>>(Rule::weighted ? weights[tap * weight_stride] : 0));
  };
  const auto load = [&](int64_t tap, int vector) STRIDEWISE_INLINE {
    return load_bytes(d, source(tap) + offset + vector * bytes_of<D>);
  };

  hn::Vec<D> results[Vectors];
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    results[vector] = Rule::start(load(0, vector), weight_of(0));
  });
  for (int64_t tap = 1; tap < count; ++tap) {
    const hn::Vec<D> weight = weight_of(tap);
    unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
      results[vector] = Rule::add(results[vector], load(tap, vector), weight);
    });
  }
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    store_bytes(results[vector], d, destination + offset + vector * bytes_of<D>);
  });
}

// Covers `length` elements with ever narrower vectors. None overlap, so a source may be updated.
template <class Rule, class T, class Source>
HWY_INLINE void combine(const Source& source, int64_t count, const double* weights,
                        int64_t weight_stride, int64_t length, std::byte* destination) {
  const int64_t end = length * sizeof(T);
  int64_t offset = 0;
  const auto advance = [&]<class D, int Vectors>(
                           D d, std::integral_constant<int, Vectors>) STRIDEWISE_INLINE {
    for (; offset + Vectors * bytes_of<D> <= end; offset += Vectors * bytes_of<D>) {
      combine_vectors<Rule, Vectors>(d, source, count, weights, weight_stride, offset, destination);
    }
  };

  constexpr std::integral_constant<int, 1> one;
  advance(hn::ScalableTag<T>(), std::integral_constant<int, 4>());
  advance(hn::ScalableTag<T>(), one);
  if constexpr (vector_bytes > block_bytes) {
    advance(hn::Full128<T>(), one);
  }
  advance(hn::CappedTag<T, 1>(), one);
}

template <class Rule, class T>
void merge_rows(const RowMerge& merge) {
  const std::byte* const* rows = merge.rows;
  combine<Rule, T>([rows](int64_t tap) STRIDEWISE_INLINE { return rows[tap]; }, merge.count,
                   merge.weights, 1, merge.length, merge.destination);
}

template <class Rule, class T>
void filter_pixels(const PixelFilter& given, const std::byte* row, std::byte* destination) {
  // A copy, or every store of bytes would make the compiler read the fields again.
  const PixelFilter filter = given;
  const int64_t pixel_bytes = filter.channels * sizeof(T);
  const int64_t tap_bytes = filter.spacing * pixel_bytes;

  for (int64_t pixel = 0; pixel < filter.pixels; ++pixel, destination += pixel_bytes) {
    const Taps taps = filter.taps[pixel];
    if (taps.count == 0) {
      for (int64_t channel = 0; channel < filter.channels; ++channel) {
        __builtin_memcpy(destination + channel * sizeof(T), &filter.fill, sizeof(T));
      }
      continue;
    }

    const std::byte* first = row + taps.first * pixel_bytes;
    combine<Rule, T>([=](int64_t tap) STRIDEWISE_INLINE { return first + tap * tap_bytes; },
                     taps.count, Rule::weighted ? filter.weights + pixel : nullptr,
                     filter.weight_stride, filter.channels, destination);
  }
}

template <class Rule>
void filter_elements(const ElementFilter& given, const std::byte* row, std::byte* destination) {
  using D = hn::ScalableTag<float>;
  constexpr D d;
  constexpr hn::RebindToSigned<D> integers;
  static_assert(gather_width % lanes_of<D> == 0);

  const ElementFilter filter = given;
  const auto* source = reinterpret_cast<const float*>(row);
  const auto fill = hn::Set(d, element_with_bits<float>(filter.fill));
  const auto spacing = hn::Set(integers, filter.spacing);

  for (int64_t start = 0; start < filter.elements; start += lanes_of<D>) {
    const auto counts = hn::LoadU(integers, filter.counts + start);
    const auto has_tap = [&](int32_t tap)
                             STRIDEWISE_INLINE { return hn::Gt(counts, hn::Set(integers, tap)); };
    const auto weight_of = [&](int32_t tap) STRIDEWISE_INLINE {
      return Rule::weighted ? hn::LoadU(d, filter.weights + tap * filter.weight_stride + start)
                            : hn::Zero(d);
    };

    // A lane that has run out of taps stays on its last one, and ignores what it reads.
    auto indices = hn::LoadU(integers, filter.firsts + start);
    auto result = Rule::start(hn::GatherIndex(d, source, indices), weight_of(0));
    for (int32_t tap = 1; tap < filter.most_taps; ++tap) {
      indices = hn::Add(indices, hn::IfThenElseZero(has_tap(tap), spacing));
      const auto next = Rule::add(result, hn::GatherIndex(d, source, indices), weight_of(tap));
      result = hn::IfThenElse(hn::RebindMask(d, has_tap(tap)), next, result);
    }
    result = hn::IfThenElse(hn::RebindMask(d, has_tap(0)), result, fill);

    std::byte* place = destination + start * sizeof(float);
    if (filter.elements - start >= lanes_of<D>) {
      store_bytes(result, d, place);
    } else {
      store_first(result, d, reinterpret_cast<float*>(place), filter.elements - start);
    }
  }
}

template <class Rule, class T>
constexpr Resampler resampler() {
  return {.merge_rows = merge_rows<Rule, T>,
          .filter_pixels = filter_pixels<Rule, T>,
          .filter_elements = std::is_same_v<T, float> ? filter_elements<Rule> : nullptr};
}

}  // namespace

template <>
const ResampleKernels& ResampleKernels::compiled_for<this_isa>() {
  static constexpr ResampleKernels table = {
      .max_int8 = resampler<Maximum, int8_t>(),
      .max_uint8 = resampler<Maximum, uint8_t>(),
      .max_int16 = resampler<Maximum, int16_t>(),
      .max_float32 = resampler<Maximum, float>(),
      .max_float64 = resampler<Maximum, double>(),
      .sum_float32 = resampler<WeightedSum, float>(),
      .sum_float64 = resampler<WeightedSum, double>(),
  };
  return table;
}

}  // namespace stridewise::kernels
