#include "kernels/resample/sample.h"

#include "kernels/simd/pieces.h"

namespace stridewise::kernels {
namespace {

template <class T>
struct Sampling {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr D d{};
  static constexpr hn::RebindToSigned<D> whole{};

  static HWY_INLINE V all(double value) { return hn::Set(d, static_cast<T>(value)); }

  // Brings a coordinate onto the axis, unless what lies outside is zeros.
  static HWY_INLINE V confined(const SampledAxis& axis, V x) {
    if (axis.outside == Outside::zeros) {
      return x;
    }
    if (axis.outside == Outside::reflection && axis.size > 1) {
      const V mirror = all(axis.aligns_corners ? 0 : -0.5);
      const V period = all(2.0 * (axis.size - (axis.aligns_corners ? 1 : 0)));
      const V distance = hn::Abs(hn::Sub(x, mirror));
      const V phase = hn::NegMulAdd(hn::Floor(hn::Div(distance, period)), period, distance);
      x = hn::Add(hn::Min(phase, hn::Sub(period, phase)), mirror);
    }
    return hn::Min(hn::IfThenElseZero(hn::Gt(x, all(0)), x), all(axis.size - 1));
  }

  // Keys's kernel with a = -0.75, for a distance up to 1 and for one from 1 to 2.
  static HWY_INLINE V cubic_weight(V t, bool is_near) {
    const V factor = is_near ? hn::Mul(hn::MulSub(all(1.25), t, all(2.25)), t)
                             : hn::MulSub(hn::MulAdd(all(-0.75), t, all(3.75)), t, all(6));
    return hn::MulAdd(factor, t, all(is_near ? 1 : 3));
  }

  template <int Taps>
  static HWY_INLINE void find_taps(const SampledAxis& axis, V x, V (&places)[Taps],
                                   V (&weights)[Taps]) {
    x = Taps == 4 ? x : confined(axis, x);
    const V floor = hn::Floor(x);
    const V fraction = hn::Sub(x, floor);
    unroll<Taps>([&](auto tap) STRIDEWISE_INLINE {
      if constexpr (Taps == 1) {
        places[tap] = hn::Round(x);
        weights[tap] = all(1);
      } else if constexpr (Taps == 2) {
        places[tap] = hn::Add(floor, all(tap));
        weights[tap] = tap == 0 ? hn::Sub(all(1), fraction) : fraction;
      } else {
        places[tap] = confined(axis, hn::Add(floor, all(tap - 1)));
        weights[tap] = cubic_weight(hn::Abs(hn::Sub(fraction, all(tap - 1))), tap == 1 || tap == 2);
      }
    });
  }

  template <int Taps>
  static void spread(const SampledAxis& axis, const T* coordinates, SampleTaps<T>& taps) {
    using Offset = typename SampleTaps<T>::Offset;
    const auto stride = hn::Set(whole, static_cast<Offset>(axis.stride));
    for (int64_t point = 0; point < taps.points; point += lanes_of<D>) {
      V places[Taps];
      V weights[Taps];
      find_taps(axis, hn::LoadU(d, coordinates + point), places, weights);

      // The first new tap overwrites the old ones, so it comes last.
      unroll<Taps>([&](int turn) STRIDEWISE_INLINE {
        const int tap = Taps - 1 - turn;
        const auto is_inside =
            hn::And(hn::Ge(places[tap], all(0)), hn::Lt(places[tap], all(axis.size)));
        const V weight = hn::IfThenElseZero(is_inside, weights[tap]);
        const auto offset =
            hn::Mul(hn::ConvertTo(whole, hn::IfThenElseZero(is_inside, places[tap])), stride);
        for (int64_t old = 0; old < taps.count; ++old) {
          const int64_t row = tap * taps.count + old;
          hn::Store(hn::Add(hn::Load(whole, taps.offsets[old] + point), offset), whole,
                    taps.offsets[row] + point);
          hn::Store(hn::Mul(hn::Load(d, taps.weights[old] + point), weight), d,
                    taps.weights[row] + point);
        }
      });
    }
    taps.count *= Taps;
  }

  static void add_axis(const SampledAxis& axis, const T* coordinates, SampleTaps<T>& taps) {
    (axis.mode == SampleMode::nearest  ? spread<1>
     : axis.mode == SampleMode::linear ? spread<2>
                                       : spread<4>)(axis, coordinates, taps);
  }

  static void sample_plane(const SampleTaps<T>& taps, const T* plane, T* out) {
    for_each_piece(d, taps.points, [&](auto piece) STRIDEWISE_INLINE {
      V sum = all(0);
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const V weight = hn::Load(d, taps.weights[tap] + piece.start);
        const V value = hn::GatherIndex(d, plane, hn::Load(whole, taps.offsets[tap] + piece.start));
        sum = hn::MulAdd(hn::IfThenZeroElse(hn::Eq(weight, all(0)), value), weight, sum);
      }
      piece.store(sum, out);
    });
  }

  template <bool Accumulates>
  static HWY_INLINE void blend(const WeightedRow<T>* rows, int64_t count, int64_t length, T* sums) {
    for_each_piece(d, length, [&](auto piece) STRIDEWISE_INLINE {
      V sum = Accumulates ? piece.load(sums) : all(0);
      for (int64_t term = 0; term < count; ++term) {
        sum = hn::MulAdd(piece.load(rows[term].row), hn::Set(d, rows[term].weight), sum);
      }
      piece.store(sum, sums);
    });
  }

  static void sample_pixels(const SampleTaps<T>& taps, const T* image, int64_t channels, T* out,
                            int64_t stride) {
    for (int64_t point = 0; point < taps.points; ++point) {
      WeightedRow<T> rows[max_sample_taps];
      int64_t count = 0;
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        rows[count] = {image + taps.offsets[tap][point], taps.weights[tap][point]};
        count += rows[count].weight != 0 ? 1 : 0;
      }
      blend<false>(rows, count, channels, out + point * stride);
    }
  }

  static void add_rows(const WeightedRow<T>* rows, int64_t count, int64_t length, T* sums) {
    blend<true>(rows, count, length, sums);
  }
};

template <class T>
constexpr Sampler<T> sampler_for = {Sampling<T>::add_axis, Sampling<T>::sample_plane,
                                    Sampling<T>::sample_pixels, Sampling<T>::add_rows};

}  // namespace

template <>
const SampleKernels& SampleKernels::compiled_for<this_isa>() {
  static constexpr SampleKernels table = {sampler_for<float>, sampler_for<double>};
  return table;
}

}  // namespace stridewise::kernels
