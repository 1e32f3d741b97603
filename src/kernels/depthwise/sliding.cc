#include "kernels/depthwise/sliding.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

// Leaves registers for a run's taps and an input.
constexpr int longest_slide = vector_registers == 32 ? 14 : 8;

// Equal products round the same way each time, so the error of a long sum grows with its length.
constexpr int64_t channel_runs_per_sum = 32;

constexpr bool masks_loads = vector_bytes == 64;

// A reader is made for each run, and says how its weights and inputs become vectors. `advance`
// moves it to the next channel, and returns how far that moves the input.

struct FilterLanes {
  static constexpr int64_t unit_filters = float_lanes;
  static constexpr int64_t results = float_lanes;

  static HWY_INLINE Floats bias(const float* values) { return load_lanes(values); }
  HWY_INLINE Floats weight(const float* values) const { return load_lanes(values); }
};

struct ChannelReader : FilterLanes {
  HWY_INLINE ChannelReader(const TapRun& /*run*/, Integers /*context*/) {}
  HWY_INLINE int64_t advance(int64_t /*stride*/) { return 0; }
  HWY_INLINE Floats input(const float* source) const { return load_channels(source); }
};

struct GroupReader : FilterLanes {
  HWY_INLINE GroupReader(const TapRun& /*run*/, Integers lane_sources) : sources(lane_sources) {}

  HWY_INLINE int64_t advance(int64_t /*stride*/) {
    sources = hn::Add(sources, hn::Set(integers, 1));
    return 0;
  }

  HWY_INLINE Floats input(const float* source) const {
    return hn::TableLookupLanes(load_lanes(source), hn::IndicesFromVec(floats, sources));
  }

  Integers sources;
};

// Zen 3 shuffles within blocks of 16 bytes four times as fast as across them.
struct BlockReader : FilterLanes {
  HWY_INLINE BlockReader(const TapRun& /*run*/, Integers lane_sources)
      : bytes(hn::Add(hn::Mul(hn::And(lane_sources, hn::Set(integers, 3)), one_lane()),
                      hn::Set(integers, 0x03020100))) {}

  HWY_INLINE int64_t advance(int64_t /*stride*/) {
    bytes = hn::Add(bytes, one_lane());
    return 0;
  }

  HWY_INLINE Floats input(const float* source) const {
    return hn::BitCast(floats,
                       hn::TableLookupBytes(hn::BitCast(integers, load_lanes(source)), bytes));
  }

  static HWY_INLINE Integers one_lane() { return hn::Set(integers, 0x04040404); }

  Integers bytes;
};

struct BroadcastReader : FilterLanes {
  HWY_INLINE BroadcastReader(const TapRun& /*run*/, Integers /*context*/) {}
  HWY_INLINE int64_t advance(int64_t /*stride*/) { return 1; }
  HWY_INLINE Floats input(const float* source) const { return splat(*source); }
};

// With a stride of 2 a column has two lanes, one for each of two neighbouring taps. That spares a
// shuffle of every input, for one of every sum.
template <int Stride>
struct PixelReader {
  static constexpr int64_t unit_filters = 1;
  static constexpr int64_t results = float_lanes / Stride;

  HWY_INLINE PixelReader(const TapRun& run, Integers columns)
      : odd_weight(run.columns[1].count > 0 ? 1 : 0) {
    const auto by_lane = [&](int32_t TapRun::Columns::*member) STRIDEWISE_INLINE {
      const Integers even = hn::Set(integers, run.columns[0].*member);
      return Stride == 1 ? even : hn::OddEven(hn::Set(integers, run.columns[1].*member), even);
    };

    // Without a sign, one comparison checks both ends of the range.
    const hn::RebindToUnsigned<hn::ScalableTag<float>> naturals;
    const Integers past_first = hn::Sub(columns, by_lane(&TapRun::Columns::first));
    has_data =
        hn::RebindMask(floats, hn::Lt(hn::BitCast(naturals, past_first),
                                      hn::BitCast(naturals, by_lane(&TapRun::Columns::count))));
  }

  HWY_INLINE int64_t advance(int64_t stride) { return stride; }

  static HWY_INLINE Floats bias(const float* value) { return splat(*value); }

  HWY_INLINE Floats weight(const float* value) const {
    return Stride == 1 ? splat(*value) : hn::OddEven(splat(value[odd_weight]), splat(*value));
  }

  HWY_INLINE Floats input(const float* source) const {
    return masks_loads ? hn::MaskedLoad(has_data, floats, source)
                       : hn::IfThenElseZero(has_data, load_lanes(source));
  }

  int64_t odd_weight;
  hn::Mask<hn::ScalableTag<float>> has_data;
};

template <int Taps, class Reader, int Outputs>
HWY_INLINE void add_run(const Reader& reader, const float* input, int64_t input_step,
                        uint32_t present, const float* weights, int64_t weight_step,
                        Floats (&sums)[Outputs]) {
  Floats taps[Taps];
  repeat<Taps>([&](int tap)
                   STRIDEWISE_INLINE { taps[tap] = reader.weight(weights + tap * weight_step); });

  repeat<Outputs + Taps - 1>([&](int place) STRIDEWISE_INLINE {
    if (HWY_LIKELY(present & (1U << place))) {
      const Floats value = reader.input(input);
      repeat<Taps>([&](int tap) STRIDEWISE_INLINE {
        if (const int output = place - tap; output >= 0 && output < Outputs) {
          sums[output] = add_product(value, taps[tap], sums[output]);
        }
      });
    }
    input = pinned(input + input_step);
  });
}

// One unit on one line. Of each vector of results, `width` lanes exist.
template <class Reader, int Outputs, bool IsDepthwise>
HWY_INLINE void slide(const SlidingPanel& panel, int64_t runs_per_sum, int64_t unit, int64_t line,
                      Integers context, int64_t width) {
  constexpr int64_t filters = Reader::unit_filters;
  const float* input = panel.input + panel.unit_offsets[unit] + line * panel.input_line_stride;
  if constexpr (std::is_same_v<Reader, BroadcastReader>) {
    input += hn::GetLane(context);
  }
  const int64_t channels = IsDepthwise ? 1 : panel.channels;
  const int64_t channel_weights = panel.taps * filters;
  const float* weights = panel.weights + unit * channels * channel_weights;

  Floats sums[Outputs];
  repeat<Outputs>([&](int output) STRIDEWISE_INLINE { sums[output] = splat(0); });

  HWY_ALIGN float earlier[Outputs * float_lanes];
  for (int64_t first = 0; first < panel.run_count; first += runs_per_sum) {
    if (first > 0) {
      repeat<Outputs>([&](int output) STRIDEWISE_INLINE {
        store_lanes(sums[output], earlier + output * float_lanes);
        sums[output] = splat(0);
      });
    }

    const TapRun* const end = panel.runs + HWY_MIN(first + runs_per_sum, panel.run_count);
    for (const TapRun* run = panel.runs + first; run != end; ++run) {
      Reader reader(*run, context);
      const float* first_input = input + run->input_offset;
      const float* first_weight = weights + run->first_weight * filters;
      with_constant<TapRun::most_taps>(run->taps, [&](auto taps) STRIDEWISE_INLINE {
        for (int64_t channel = 0; channel < channels; ++channel) {
          add_run<taps>(reader, first_input, panel.input_step, run->present, first_weight,
                        panel.weight_step * filters, sums);
          first_input = pinned(first_input + reader.advance(panel.input_channel_stride));
          first_weight += channel_weights;
        }
      });
    }

    if (first > 0) {
      repeat<Outputs>([&](int output) STRIDEWISE_INLINE {
        sums[output] = hn::Add(sums[output], load_lanes(pinned(earlier) + output * float_lanes));
      });
    }
  }

  const int64_t outputs = panel.outputs;
  const int64_t step = panel.result_step;
  const int64_t offset =
      unit * filters * panel.result_filter_stride + line * panel.result_line_stride;
  const auto for_each_output = [&](auto* place, const auto& body) STRIDEWISE_INLINE {
    repeat<Outputs>([&](int output) STRIDEWISE_INLINE {
      if (HWY_LIKELY(output < outputs)) {
        body(sums[output], place);
        place = pinned(place + step);
      }
    });
  };

  constexpr hn::CappedTag<float, Reader::results> results;
  if constexpr (Reader::results < float_lanes) {
    repeat<Outputs>([&](int output) STRIDEWISE_INLINE {
      const Floats both = hn::Add(sums[output], hn::DupOdd(sums[output]));
      sums[output] = hn::ConcatEven(floats, both, both);
    });
  }

  const Floats bias = Reader::bias(panel.bias + unit * filters);
  repeat<Outputs>([&](int output)
                      STRIDEWISE_INLINE { sums[output] = hn::Add(sums[output], bias); });
  with_epilogue(sums, panel.epilogue, [&](const float* residual) STRIDEWISE_INLINE {
    for_each_output(residual + offset, [&](Floats& sum, const float* place) STRIDEWISE_INLINE {
      sum = hn::Add(sum, load_lanes(place, width));
    });
  });

  const auto store_whole = [&](Floats sum, float* place) STRIDEWISE_INLINE {
    if constexpr (Reader::results < float_lanes) {
      hn::StoreU(hn::LowerHalf(results, sum), results, place);
    } else {
      hn::StoreU(sum, results, place);
    }
  };
  const auto store_part = [&](Floats sum, auto* place)
                              STRIDEWISE_INLINE { store_lanes(sum, place, width); };
  if (can_round && filters > 1 && panel.epilogue.rounds) {
    for_each_output(as_bfloat16(panel.result) + offset, store_part);
  } else if (width < Reader::results) {
    for_each_output(panel.result + offset, store_part);
  } else {
    for_each_output(panel.result + offset, store_whole);
  }
}

template <class Reader, int Outputs, bool IsDepthwise>
HWY_NOINLINE void slide_all(const SlidingPanel panel) {
  const int64_t runs_per_sum = channel_runs_per_sum / (IsDepthwise ? 1 : panel.channels);
  if constexpr (Reader::unit_filters == 1) {
    const int64_t width = HWY_MIN(panel.lines, Reader::results);
    const Integers lane = hn::Iota(integers, 0);
    const Integers lane_columns = Reader::results < float_lanes ? hn::ShiftRight<1>(lane) : lane;
    for (int64_t unit = 0; unit < panel.filters; ++unit) {
      // The last vector steps back to end with the row.
      for (int64_t next = 0; next < panel.lines; next += width) {
        const auto column = static_cast<int32_t>(HWY_MIN(next, panel.lines - width));
        slide<Reader, Outputs, IsDepthwise>(panel, runs_per_sum, unit, column,
                                            hn::Add(lane_columns, hn::Set(integers, column)),
                                            width);
      }
    }
  } else {
    for (int64_t line = 0; line < panel.lines; ++line) {
      for (int64_t unit = 0; unit * float_lanes < panel.filters; ++unit) {
        slide<Reader, Outputs, IsDepthwise>(
            panel, runs_per_sum, unit, line,
            hn::LoadU(integers, panel.lane_sources + unit * float_lanes),
            HWY_MIN(panel.filters - unit * float_lanes, float_lanes));
      }
    }
  }
}

// Absent inputs cost next to nothing, so two sizes of tile serve every count.
template <class Reader, bool IsDepthwise>
void run_tiles(const SlidingPanel& panel) {
  panel.outputs > longest_slide / 2 ? slide_all<Reader, longest_slide, IsDepthwise>(panel)
                                    : slide_all<Reader, longest_slide / 2, IsDepthwise>(panel);
}

// Setting up the loop over channels would cost a lone channel a quarter of its time.
template <class Reader>
void run(const SlidingPanel& panel) {
  panel.channels == 1 ? run_tiles<Reader, true>(panel) : run_tiles<Reader, false>(panel);
}

void across_pixels(const SlidingPanel& panel) {
  panel.input_line_stride == 2 ? run<PixelReader<2>>(panel) : run<PixelReader<1>>(panel);
}

}  // namespace

template <>
const SlidingKernels& SlidingKernels::compiled_for<this_isa>() {
  static constexpr SlidingKernels table = {
      .lanes = kernels::float_lanes,
      .most_outputs = kernels::longest_slide,
      .masks_loads = kernels::masks_loads,
      .across_channels = run_tiles<ChannelReader, true>,
      .across_groups = run<GroupReader>,
      .across_small_groups =
          run_tiles<std::conditional_t<vector_bytes == 32, BlockReader, GroupReader>, false>,
      .within_groups = run<BroadcastReader>,
      .across_pixels = kernels::across_pixels,
  };
  return table;
}

}  // namespace stridewise::kernels
