#include "kernels/resample/resample.h"

#include <limits>

#include "kernels/simd/simd.h"

namespace stridewise::kernels {
namespace {

// A rule reduces taps to a total. To `start` with a tap is the same as to add it to `neutral`.

struct Copy {
  static constexpr bool weighted = false;

  template <class T>
  static constexpr T neutral = 0;

  template <class V>
  static HWY_INLINE V start(V value, V /*weight*/) {
    return value;
  }

  template <class V>
  static HWY_INLINE V add(V /*nothing*/, V value, V /*weight*/) {
    return value;
  }
};

struct Maximum {
  static constexpr bool weighted = false;

  template <class T>
  static constexpr T neutral = std::numeric_limits<T>::has_infinity
                                   ? -std::numeric_limits<T>::infinity()
                                   : std::numeric_limits<T>::lowest();

  template <class V>
  static HWY_INLINE V start(V value, V /*weight*/) {
    return value;
  }

  template <class V>
  static HWY_INLINE V add(V best, V value, V /*weight*/) {
    if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
      // x86's instruction keeps a NaN in its second operand. All ones are a NaN too.
      const V larger =
          HWY_ARCH_X86 ? hn::Max(value, best) : hn::IfThenElse(hn::Gt(value, best), value, best);
      return hn::Or(larger, hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(value)));
    } else {
      return hn::Max(best, value);
    }
  }
};

struct WeightedSum {
  static constexpr bool weighted = true;

  template <class T>
  static constexpr T neutral = -T{0};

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

// The same taps in each of some rows. Offsets count bytes.
struct Window {
  Rows rows;
  int64_t offset;
  int64_t taps = 1;
  int64_t tap_bytes = 0;
  const double* weights = nullptr;
  int64_t weight_stride = 0;
};

// Combines the `Vectors` vectors that start `offset` bytes into each of a window's pixels.
template <class Rule, int Vectors, class D>
HWY_INLINE void combine_vectors(D d, const Window& window, int64_t offset, std::byte* destination) {
  using T = hn::TFromD<D>;
  hn::Vec<D> results[Vectors];
  const auto take = [&](int64_t row, int64_t tap, bool is_first) STRIDEWISE_INLINE {
    const std::byte* const first =
        window.rows.starts[row] + window.offset + offset + tap * window.tap_bytes;
    const auto weight =
        hn::Set(d, static_cast<T>(Rule::weighted ? window.rows.weights[row] *
                                                       window.weights[tap * window.weight_stride]
                                                 : 0));
    unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
      const auto value = load_bytes(d, first + vector * bytes_of<D>);
      results[vector] =
          is_first ? Rule::start(value, weight) : Rule::add(results[vector], value, weight);
    });
  };

  take(0, 0, /*is_first=*/true);
  for (int64_t row = 0, tap = 1; row < window.rows.count; ++row, tap = 0) {
    for (; tap < window.taps; ++tap) {
      take(row, tap, /*is_first=*/false);
    }
  }

  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    store_bytes(results[vector], d, destination + offset + vector * bytes_of<D>);
  });
}

// Covers `length` elements with ever narrower vectors. Unless a source is updated in place, one
// more vector that overlaps its neighbour does for any narrower ones.
template <class Rule, class T, bool InPlace>
HWY_INLINE void combine(const Window& window, int64_t length, std::byte* destination) {
  const int64_t end = length * sizeof(T);
  int64_t offset = 0;
  const auto advance = [&]<class D, int Vectors>(
                           D d, std::integral_constant<int, Vectors>) STRIDEWISE_INLINE {
    for (; offset + Vectors * bytes_of<D> <= end; offset += Vectors * bytes_of<D>) {
      combine_vectors<Rule, Vectors>(d, window, offset, destination);
    }
  };

  constexpr hn::ScalableTag<T> whole;
  constexpr std::integral_constant<int, 1> one;
  advance(whole, std::integral_constant<int, 4>());
  advance(whole, std::integral_constant<int, 2>());
  const auto cover = [&]<class D>(D d) STRIDEWISE_INLINE {
    advance(d, one);
    if (!InPlace && offset > 0 && offset < end) {
      combine_vectors<Rule, 1>(d, window, end - bytes_of<D>, destination);
      offset = end;
    }
    return offset == end;
  };
  if (cover(whole) || (vector_bytes > block_bytes && cover(hn::Full128<T>())) ||
      (sizeof(T) == 1 && cover(hn::CappedTag<T, 8>()))) {
    return;
  }
  advance(hn::CappedTag<T, 1>(), one);
}

// These two copy what they are given, or every store of bytes would make the compiler read it
// again.

template <class Rule, class T>
void merge_rows(const Rows& rows, const RowShape& given, std::byte* destination) {
  static constexpr double one = 1;
  const RowShape shape = given;
  Window window = {.rows = rows, .offset = 0, .weights = &one};
  for (int64_t pixel = 0; pixel < shape.pixels; ++pixel) {
    window.offset = pixel * shape.pixel_stride * sizeof(T);
    combine<Rule, T, /*InPlace=*/true>(window, shape.channels, destination + window.offset);
  }
}

template <class Rule, class T>
void filter_pixels(const PixelFilter& given, const Rows& rows, std::byte* destination) {
  const PixelFilter filter = given;
  const int64_t pixel_bytes = filter.input_stride * sizeof(T);
  Window window = {.rows = rows,
                   .offset = 0,
                   .tap_bytes = filter.spacing * pixel_bytes,
                   .weight_stride = filter.weight_stride};

  for (int64_t pixel = 0; pixel < filter.output.pixels; ++pixel) {
    std::byte* const place = destination + pixel * filter.output.pixel_stride * sizeof(T);
    const Taps taps = filter.taps[pixel];
    if (taps.count == 0) {
      for (int64_t channel = 0; channel < filter.output.channels; ++channel) {
        __builtin_memcpy(place + channel * sizeof(T), &filter.fill, sizeof(T));
      }
      continue;
    }

    window.offset = taps.first * pixel_bytes;
    window.taps = taps.count;
    window.weights = Rule::weighted ? filter.weights + pixel : nullptr;
    combine<Rule, T, /*InPlace=*/false>(window, filter.output.channels, place);
  }
}

template <class D>
struct Shuffle {
  hn::Vec<D> values;
  hn::Mask<hn::RebindToSigned<D>> found;
};

// Gathers are slow. A shuffle of the vector at `start` often serves where a row is being stretched,
// and of two vectors where it is being halved. Lanes that are not `wanted` may get anything.
template <class D, class Indices, class Mask>
HWY_INLINE hn::Vec<D> pick(D d, const float* row, int32_t length, int32_t start, Indices indices,
                           Mask wanted) {
  constexpr hn::RebindToSigned<D> signed_lanes;
  constexpr int32_t lanes = lanes_of<D>;
  if (length >= lanes) {
    // At the row's end the vectors move back, and may overlap.
    const auto vector_at = [&](int32_t position) STRIDEWISE_INLINE {
      const int32_t first = HWY_MIN(position, length - lanes);
      const Indices near = hn::Sub(indices, hn::Set(signed_lanes, first));
      const Indices lane = hn::And(near, hn::Set(signed_lanes, lanes - 1));
      return Shuffle<D>{
          hn::TableLookupLanes(hn::LoadU(d, row + first), hn::IndicesFromVec(d, lane)),
          hn::Eq(near, lane)};
    };
    const auto [low, in_low] = vector_at(start);
    if (hn::AllFalse(signed_lanes, hn::AndNot(in_low, wanted))) {
      return low;
    }
    const auto [high, in_high] = vector_at(start + lanes);
    if (hn::AllFalse(signed_lanes, hn::AndNot(hn::Or(in_low, in_high), wanted))) {
      return hn::IfThenElse(hn::RebindMask(d, in_low), low, high);
    }
  }
  return hn::GatherIndex(d, row, indices);
}

template <class Rule>
void filter_elements(const ElementFilter& given, const std::byte* row, std::byte* destination) {
  using D = hn::ScalableTag<float>;
  constexpr D d;
  constexpr hn::RebindToSigned<D> signed_lanes;
  static_assert(gather_width % lanes_of<D> == 0);

  const ElementFilter filter = given;
  const auto* source = reinterpret_cast<const float*>(row);
  const auto fill = hn::Set(d, element_with_bits<float>(filter.fill));
  const auto spacing = hn::Set(signed_lanes, filter.spacing);

  for (int64_t start = 0; start < filter.elements; start += lanes_of<D>) {
    const auto counts = hn::LoadU(signed_lanes, filter.counts + start);
    const auto has_tap = [&](int32_t tap) STRIDEWISE_INLINE {
      return hn::Gt(counts, hn::Set(signed_lanes, tap));
    };
    const auto weight_of = [&](int32_t tap) STRIDEWISE_INLINE {
      return Rule::weighted ? hn::LoadU(d, filter.weights + tap * filter.weight_stride + start)
                            : hn::Zero(d);
    };

    // A lane that has run out of taps stays on its last one, and ignores what it reads.
    auto indices = hn::LoadU(signed_lanes, filter.firsts + start);
    std::byte* place = destination + start * sizeof(float);

    const auto add_tap = [&](hn::Vec<D> total, int32_t tap) STRIDEWISE_INLINE {
      const int32_t lowest = filter.lowest_firsts[start] + tap * filter.spacing;
      return Rule::add(total, pick(d, source, filter.input_elements, lowest, indices, has_tap(tap)),
                       weight_of(tap));
    };

    auto result = add_tap(hn::Set(d, Rule::template neutral<float>), 0);
    for (int32_t tap = 1; tap < filter.most_taps; ++tap) {
      indices = hn::Add(indices, hn::IfThenElseZero(has_tap(tap), spacing));
      result = hn::IfThenElse(hn::RebindMask(d, has_tap(tap)), add_tap(result, tap), result);
    }
    result = hn::IfThenElse(hn::RebindMask(d, has_tap(0)), result, fill);

    if (filter.elements - start >= lanes_of<D>) {
      store_bytes(result, d, place);
    } else {
      store_first(result, d, reinterpret_cast<float*>(place), filter.elements - start);
    }
  }
}

// Only words of four bytes can be gathered.
template <class T>
void copy_single_elements(const ElementFilter& given, const std::byte* row,
                          std::byte* destination) {
  const ElementFilter filter = given;
  for (int64_t index = 0; index < filter.elements; ++index) {
    const void* const source = filter.counts[index] > 0 ? row + filter.firsts[index] * sizeof(T)
                                                        : static_cast<const void*>(&given.fill);
    __builtin_memcpy(destination + index * sizeof(T), source, sizeof(T));
  }
}

// Elements 0, 2, 4 and so on. Of four lanes, loads at 0 and 3 blend to elements 0, 4, 2 and 6.
template <class D>
HWY_INLINE hn::Vec<D> every_other_unordered(D d, const float* first) {
  return hn::OddEven(hn::LoadU(d, first + lanes_of<D> - 1), hn::LoadU(d, first));
}

template <class D>
HWY_INLINE hn::Vec<D> put_in_order(D d, hn::Vec<D> unordered) {
  constexpr hn::RebindToSigned<D> signed_lanes;
  const auto last = hn::Set(signed_lanes, lanes_of<D> - 1);
  const auto twice = hn::ShiftLeft<1>(hn::Iota(signed_lanes, 0));
  const auto order = hn::Sub(twice, hn::IfThenElseZero(hn::Gt(twice, last), last));
  return hn::TableLookupLanes(unordered, hn::IndicesFromVec(d, order));
}

template <class Rule, int Step>
HWY_INLINE void filter_windows_by(const WindowFilter filter, const float* row,
                                  std::byte* destination) {
  using D = hn::ScalableTag<float>;
  constexpr D d;
  const int64_t weight_stride = (filter.outputs + gather_width - 1) / gather_width * gather_width;
  for (int64_t start = 0; start < filter.outputs; start += lanes_of<D>) {
    const auto value = [&](int64_t tap) STRIDEWISE_INLINE {
      const float* const first = row + filter.first + start * Step + tap * filter.spacing;
      return Step == 1 ? hn::LoadU(d, first) : every_other_unordered(d, first);
    };
    const auto weight = [&](int64_t tap) STRIDEWISE_INLINE {
      return Rule::weighted ? hn::LoadU(d, filter.weights + tap * weight_stride + start)
                            : hn::Zero(d);
    };
    const auto in_order = [](hn::Vec<D> lanes) STRIDEWISE_INLINE {
      return Step == 1 ? lanes : put_in_order(D(), lanes);
    };

    // Without weights the lanes' order does not matter until the end.
    const auto term = [&](int64_t tap) STRIDEWISE_INLINE {
      return Rule::weighted ? in_order(value(tap)) : value(tap);
    };
    auto total = Rule::start(term(0), weight(0));
    for (int64_t tap = 1; tap < filter.taps; ++tap) {
      total = Rule::add(total, term(tap), weight(tap));
    }
    total = Rule::weighted ? total : in_order(total);

    if (filter.outputs - start >= lanes_of<D>) {
      store_bytes(total, d, destination + start * sizeof(float));
    } else {
      store_first(total, d, reinterpret_cast<float*>(destination) + start, filter.outputs - start);
    }
  }
}

// A load that straddles two fresh stores must wait for them, so all the merging comes first.
template <class Rule>
void filter_windows(const WindowFilter& given, const Rows& rows, const RowRun& given_run,
                    std::byte* destination) {
  static constexpr double one = 1;
  const WindowFilter filter = given;
  const RowRun run = given_run;
  Window window = {.rows = rows, .offset = 0, .weights = &one};
  for (int64_t line = 0; line < run.count; ++line, window.offset += run.input_step) {
    combine<Rule, float, /*InPlace=*/false>(window, run.length,
                                            run.scratch + line * run.scratch_step);
  }
  for (int64_t line = 0; line < run.count; ++line, destination += run.output_step) {
    const auto* const row = reinterpret_cast<const float*>(run.scratch + line * run.scratch_step);
    filter.step == 1 ? filter_windows_by<Rule, 1>(filter, row, destination)
                     : filter_windows_by<Rule, 2>(filter, row, destination);
  }
}

template <class Rule, class T>
constexpr Resampler resampler() {
  return {.merge_rows = merge_rows<Rule, T>,
          .filter_pixels = filter_pixels<Rule, T>,
          .filter_elements = std::is_same_v<T, float>     ? filter_elements<Rule>
                             : std::is_same_v<Rule, Copy> ? copy_single_elements<T>
                                                          : nullptr,
          .filter_windows = std::is_same_v<T, float> ? filter_windows<Rule> : nullptr,
          .neutral = Rule::template neutral<float>};
}

}  // namespace

template <>
const ResampleKernels& ResampleKernels::compiled_for<this_isa>() {
  static constexpr ResampleKernels table = {
      .copy_8 = resampler<Copy, uint8_t>(),
      .copy_16 = resampler<Copy, uint16_t>(),
      .copy_32 = resampler<Copy, float>(),
      .copy_64 = resampler<Copy, uint64_t>(),
      .max_int8 = resampler<Maximum, int8_t>(),
      .max_uint8 = resampler<Maximum, uint8_t>(),
      .max_float32 = resampler<Maximum, float>(),
      .max_float64 = resampler<Maximum, double>(),
      .sum_float32 = resampler<WeightedSum, float>(),
      .sum_float64 = resampler<WeightedSum, double>(),
  };
  return table;
}

}  // namespace stridewise::kernels
