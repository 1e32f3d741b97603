#include "kernels/gradient/gradient.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

// Each tap takes a general register too.
constexpr int most_gradient_taps = 9;

template <int Taps>
HWY_NOINLINE void multiply_taps(const ChannelProducts& products, int64_t channel,
                                int64_t first_tap) {
  const float* taps[Taps];
  Floats sums[Taps];
  repeat<Taps>([&](int tap) STRIDEWISE_INLINE {
    taps[tap] = pinned(products.x + products.tap_offsets[first_tap + tap] + channel);
    sums[tap] = splat(0);
  });

  Floats total = splat(0);
  const float* dy = products.dy + channel;
  const int64_t pitch = products.dy_pitch;
  const std::byte* upcoming = products.upcoming[0] + channel * products.pixels * sizeof(float);
  const int64_t apart = products.upcoming[1] - products.upcoming[0];
  for_each_step<false>(
      products.pixel_offsets, products.pixels, [&](int64_t offset) STRIDEWISE_INLINE {
        const Floats gradient = load_lanes(dy);
        dy += pitch;
        __builtin_prefetch(upcoming, 0, 2);
        __builtin_prefetch(upcoming + apart, 0, 2);
        upcoming += vector_bytes;
        total = hn::Add(total, gradient);
        repeat<Taps>([&](int tap) STRIDEWISE_INLINE {
          sums[tap] = hn::MulAdd(load_lanes(taps[tap] + offset), gradient, sums[tap]);
        });
      });

  const auto add_to_line = [&](int64_t line, Floats sum) STRIDEWISE_INLINE {
    float* const place = products.sums + line * products.sum_pitch + channel;
    store_lanes(hn::Add(load_lanes(place), sum), place);
  };
  repeat<Taps>([&](int tap) STRIDEWISE_INLINE { add_to_line(first_tap + tap, sums[tap]); });
  if (first_tap == 0) {
    add_to_line(products.taps, total);
  }
}

void multiply_channels(const ChannelProducts& products) {
  for (int64_t channel = 0; channel < products.channels; channel += float_lanes) {
    for_each_tile<most_gradient_taps>(products.taps, [&](int64_t first, auto taps) {
      multiply_taps<taps>(products, channel, first);
    });
  }
}

void tally_rows(const PixelRows& rows, double* powers, float* peaks) {
  constexpr int together = 4;
  constexpr int64_t half = double_lanes;
  const hn::Half<hn::ScalableTag<float>> halves;
  for (int64_t channel = 0; channel < rows.pitch; channel += float_lanes) {
    Floats peak = load_lanes(peaks + channel);
    Doubles lower = hn::LoadU(doubles, powers + channel);
    Doubles upper = hn::LoadU(doubles, powers + channel + half);
    for (int64_t first = 0; first < rows.pixels; first += together) {
      Floats squares = splat(0);
      repeat<together>([&](int pixel) STRIDEWISE_INLINE {
        if (first + pixel < rows.pixels) {
          const Floats value = load_lanes(rows.data + (first + pixel) * rows.pitch + channel);
          squares = hn::MulAdd(value, value, squares);
          peak = hn::Max(peak, hn::Abs(value));
        }
      });
      const Doubles low = hn::PromoteTo(doubles, hn::LowerHalf(halves, squares));
      const Doubles high = hn::PromoteTo(doubles, hn::UpperHalf(halves, squares));
      lower = hn::MulAdd(low, low, lower);
      upper = hn::MulAdd(high, high, upper);
    }
    store_lanes(peak, peaks + channel);
    hn::StoreU(lower, doubles, powers + channel);
    hn::StoreU(upper, doubles, powers + channel + half);
  }
}

void make_absolute(const PixelRows& rows) {
  map_floats(rows.data, rows.data, rows.pixels * rows.pitch,
             [](Floats value) STRIDEWISE_INLINE { return hn::Abs(value); });
}

template <class T>
void add_box(const Box& given, const std::byte* source, std::byte* destination) {
  const Box box = simplify(given, /*is_fill=*/false);
  const int64_t cell = box.cell;
  const Loop inner = box.rank > 0 ? box.loops[0] : Loop{1, 0, 0};
  const auto add = [](auto tag, const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
    store_bytes(hn::Add(load_bytes(tag, to), load_bytes(tag, from)), tag, to);
  };

  for_each_step(box, 1, [&](int64_t from, int64_t to) STRIDEWISE_INLINE {
    for (int64_t step = 0; step < inner.count; ++step) {
      int64_t done = 0;
      for (; done + vector_bytes <= cell; done += vector_bytes) {
        add(hn::ScalableTag<T>(), source + from + done, destination + to + done);
      }
      for (; done < cell; done += sizeof(T)) {
        add(hn::CappedTag<T, 1>(), source + from + done, destination + to + done);
      }
      from += inner.source_stride;
      to += inner.destination_stride;
    }
  });
}

}  // namespace

template <>
const GradientKernels& GradientKernels::compiled_for<this_isa>() {
  static constexpr GradientKernels table = {.multiply_channels = kernels::multiply_channels,
                                            .tally = tally_rows,
                                            .make_absolute = kernels::make_absolute,
                                            .add_floats = add_box<float>,
                                            .add_doubles = add_box<double>};
  return table;
}

}  // namespace stridewise::kernels
