#include "ops/conv/depthwise/sliding_runs.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"

namespace stridewise {

SlidingRuns::SlidingRuns(const ConvProblem& problem, const SlidingLayout& layout) {
  for (const PixelAxis& source : problem.axes) {
    steps_.push_back(source.axis.stride * source.strides.input);
  }
  const Axis& last = problem.axes.back().axis;
  list_runs(
      problem, layout, problem.channel_strides.input,
      layout.lanes == Lanes::pixels && last.stride == 2 && last.dilation == 1,
      [&](int number, int64_t tap) {
        const PixelAxis& source = problem.axes[number];
        return (source.axis.position(0, tap) - source.axis.padding.before) * source.strides.input;
      },
      [&](int number, int64_t tap) {
        return outputs_meeting_data(problem.axes[number].axis, tap);
      });
}

SlidingRuns::SlidingRuns(const ConvProblem& problem, const SlidingLayout& layout,
                         const InputGather& gather) {
  const Dims strides = gather.strides();
  steps_ = {strides.begin(), strides.end() - 1};
  list_runs(
      problem, layout, strides.back(), false,
      [&](int number, int64_t tap) { return gather.tap_offset(number, tap); },
      [](int /*number*/, int64_t /*tap*/) {
        return OutputRange{0, std::numeric_limits<int64_t>::max()};
      });
}

template <class Offset, class Range>
void SlidingRuns::list_runs(const ConvProblem& problem, const SlidingLayout& layout,
                            int64_t channel_stride, bool pairs_columns, const Offset& offset,
                            const Range& range) {
  lanes_are_pixels_ = layout.lanes == Lanes::pixels;
  sliding_axis_ = layout.sliding_axis;
  line_axis_ = layout.line_axis;
  tile_spacing_ = layout.tile_spacing;
  channel_stride_ = channel_stride;

  unit_offsets_.reserve(layout.units);
  for (int64_t unit = 0; unit < layout.units; ++unit) {
    unit_offsets_.push_back(layout.first_channel(problem, unit) * channel_stride);
  }

  Dims counts;
  for (const PixelAxis& source : problem.axes) {
    counts.push_back(source.axis.kernel);
  }
  const Dims depth_strides = dense_strides(counts);
  counts[sliding_axis_] = layout.runs.pieces();

  runs_.reserve(element_count(counts));
  for_each_index(counts, [&](Dims index) {
    index[sliding_axis_] = layout.runs.first_of(index[sliding_axis_]);

    Run run = {};
    if (pairs_columns) {
      const int64_t column = index[line_axis_];
      if (column % 2 == 1) {
        return;
      }
      if (column + 1 < counts[line_axis_]) {
        run.next_column = range(line_axis_, column + 1);
      }
    }

    run.taps.taps = static_cast<int32_t>(layout.runs.members_from(index[sliding_axis_]));
    for (int number = 0; number < problem.axes.size(); ++number) {
      run.taps.input_offset += offset(number, index[number]);
      run.taps.first_weight += static_cast<int32_t>(index[number] * depth_strides[number]);
      run.meets_data[number] = range(number, index[number]);
    }
    runs_.push_back(run);
  });
}

void SlidingRuns::select(const Dims& start, kernels::SlidingPanel& panel,
                         kernels::TapRun* selected) const {
  panel.runs = selected;
  for (const Run& run : runs_) {
    kernels::TapRun taps = run.taps;

    // The part of `count` numbers, `spacing` apart from the tile's first, that meets data.
    const auto with_data = [&](const OutputRange& range, int number, int64_t count,
                               int64_t spacing) {
      const auto how_many_before = [&](int64_t bound) {
        const int64_t distance = std::clamp<int64_t>(bound - start[number], 0, count * spacing);
        return static_cast<int32_t>(spacing == 1 ? distance : divide_up(distance, spacing));
      };
      const int32_t first = how_many_before(range.first);
      return kernels::TapRun::Columns{first, how_many_before(range.end) - first};
    };

    const auto places = with_data(run.meets_data[sliding_axis_], sliding_axis_,
                                  panel.outputs + taps.taps - 1, tile_spacing_);
    taps.present = ((1U << places.count) - 1) << places.first;
    bool is_needed = places.count > 0;

    if (line_axis_ >= 0) {
      const auto lines = with_data(run.meets_data[line_axis_], line_axis_, panel.lines, 1);
      if (lanes_are_pixels_) {
        taps.columns[0] = lines;
        taps.columns[1] = with_data(run.next_column, line_axis_, panel.lines, 1);
      } else {
        is_needed = is_needed && lines.count > 0 && lines.first == 0;
        if (lines.count > 0) {
          panel.lines = lines.first > 0 ? lines.first : lines.count;
        }
      }
    }

    for (int number = 0; number < std::min(sliding_axis_, line_axis_); ++number) {
      is_needed = is_needed && run.meets_data[number].contains(start[number]);
    }
    if (is_needed) {
      *selected++ = taps;
    }
  }
  panel.run_count = selected - panel.runs;
}

}  // namespace stridewise
