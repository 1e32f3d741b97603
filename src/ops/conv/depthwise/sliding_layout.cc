#include "ops/conv/depthwise/sliding_layout.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/shape.h"
#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/store.h"
#include "ops/conv/tiling/zero_padding.h"

namespace stridewise {
namespace {

using kernels::SlidingKernels;

// Keeps the list of runs short, and with it the rounding error.
constexpr int64_t longest_sum = 8192;
constexpr int64_t most_channels = 16;

// A task's outputs, in floats: enough to repay its set-up, and few enough to stay in cache.
constexpr int64_t task_outputs = 32 << 10;

// A task that takes all of its pixels' channels reads and writes memory in order.
constexpr int64_t most_part_filters = 1024;

constexpr int64_t shortest_tile = 4;

// In multiply-adds: how many are in flight at a time, and what starting a run of taps takes.
constexpr double multiply_add_latency = 6.5;
constexpr double run_overhead = 15;

// Strides, long kernels and spare lanes can make a block's input far larger than its output.
constexpr double most_gathered_floats = 512 << 10;

TaskGrid sliding_tasks(const ConvProblem& problem, Lanes lanes, int64_t lane_count) {
  const bool has_pixel_lanes = lanes == Lanes::pixels;
  const int64_t unit_filters = has_pixel_lanes ? 1 : lane_count;
  const int64_t unit_channels = has_pixel_lanes ? problem.channels : lane_count;

  // Neighbouring tasks should be neighbours in memory, and must not write the same cache lines.
  const bool takes_planes = has_pixel_lanes && problem.channel_strides.output != 1;
  const TaskSpace space = {.pixels = TaskSpace::of(problem).pixels,
                           .filters = problem.groups * problem.filters,
                           .blocks_first = takes_planes};
  const TaskRules rules = {
      .granule = {row_granules(problem, has_pixel_lanes ? lane_count : 1), 1, unit_filters},
      .most_pixels =
          task_outputs / (takes_planes ? 1 : even_piece(space.filters, most_part_filters))};

  return largest_tasks(space, rules, [&](const TaskSize& size) {
    const int64_t units = divide_up(size.filters, unit_filters);
    const double gathered = InputGather::input_pixels(problem, size.extents) *
                            static_cast<double>(units * unit_channels);
    return gathered <= most_gathered_floats && size.filters <= most_part_filters &&
           (units == 1 || element_count(size.extents) * size.filters <= task_outputs);
  });
}

// Vectors of pixels lie along the rows, so they slide down. So do vectors of channels, if a tall
// map's rows are too short for taps to share their inputs.
bool slides_down(const ConvProblem& problem, Lanes lanes) {
  if (lanes == Lanes::pixels || problem.axes.size() < 2) {
    return lanes == Lanes::pixels;
  }
  const PixelAxis& along = problem.axes.back();
  const PixelAxis& down = problem.axes[problem.axes.size() - 2];
  return along.outputs / along.axis.stride < shortest_tile && down.axis.kernel > 1 &&
         down.outputs >= 2 * along.outputs;
}

}  // namespace

bool SlidingLayout::applies(const ConvProblem& problem, Lanes lanes) {
  if (!problem.sums_in_float32() || problem.channels > most_channels ||
      problem.channels * problem.taps() > longest_sum) {
    return false;
  }
  if (lanes == Lanes::pixels) {
    return problem.axes.size() > 1 && problem.allows_pixel_lanes();
  }

  // The groups that meet in a vector of filters must have all their channels in one vector too.
  const int64_t lane_count = kernels::table<SlidingKernels>(problem.machine.isa).lanes;
  const int64_t latest_start = problem.filters - std::gcd(problem.filters, lane_count);
  const int64_t groups = divide_up(latest_start + lane_count, problem.filters);
  return std::min(groups, problem.groups) * problem.channels <= lane_count;
}

SlidingLayout::SlidingLayout(const ConvProblem& problem, Lanes lanes_hold)
    : lanes(lanes_hold),
      kernels(kernels::table<SlidingKernels>(problem.machine.isa)),
      sliding_axis(problem.axes.size() - (slides_down(problem, lanes) ? 2 : 1)),
      line_axis(problem.axes.size() - (slides_down(problem, lanes) ? 1 : 2)),
      filters(problem.groups * problem.filters),
      unit_filters(lanes == Lanes::pixels ? 1 : kernels.lanes),
      unit_channels(lanes == Lanes::pixels
                        ? problem.channels
                        : std::min(kernels.lanes, problem.groups * problem.channels)),
      units(divide_up(filters, unit_filters)),
      broadcasts(lanes != Lanes::pixels && problem.filters % kernels.lanes == 0),
      tasks(sliding_tasks(problem, lanes, kernels.lanes)),
      part_units(divide_up(tasks.size().filters, unit_filters)) {
  STRIDEWISE_DCHECK(applies(problem, lanes));

  // Taps share their inputs only if a block holds several outputs of one sequence.
  const Axis& axis = problem.axes[sliding_axis].axis;
  tile_spacing = 1;
  runs = {axis.kernel};
  if (output_spacing(axis) < tasks.size().extents[sliding_axis] &&
      tap_spacing(axis) < axis.kernel) {
    tile_spacing = output_spacing(axis);
    runs.spacing = tap_spacing(axis);
    runs.length = even_piece(divide_up(axis.kernel, runs.spacing), kernels::TapRun::most_taps);
  }

  const PixelAxis& last = problem.axes.back();
  suits_reading_in_place =
      problem.input_dtype == DType::float32 && has_only_zero_padding(problem) &&
      (lanes == Lanes::pixels
           ? last.strides.input == 1 && last.axis.stride <= 2
           : problem.channel_strides.input == 1 && unit_channels == kernels.lanes);
}

InputFormat SlidingLayout::input() const {
  return lanes == Lanes::pixels
             ? InputFormat{.is_planar = true, .row_granule = kernels.lanes, .pixel_step = 1}
             : InputFormat{.channel_granule = kernels.lanes};
}

// The last vector of channels steps back to end with them.
int64_t SlidingLayout::first_channel(const ConvProblem& problem, int64_t unit) const {
  return std::min(unit * unit_filters / problem.filters * problem.channels,
                  problem.groups * problem.channels - unit_channels);
}

double SlidingLayout::cycles(const ConvProblem& problem) const {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const Rates& rates = problem.machine.rates;
  const PixelAxis& last = problem.axes.back();
  // With a stride of 2, a vector holds half as many pixels and two taps of each.
  const bool is_halved = lanes == Lanes::pixels && suits_reading_in_place && last.axis.stride == 2;
  const int64_t row_vectors = lanes == Lanes::pixels
                                  ? divide_up(last.outputs, kernels.lanes / (is_halved ? 2 : 1))
                                  : last.outputs;
  const double vectors = real(problem.pixels() / last.outputs) * real(row_vectors) * real(units);

  double depth = real(problem.channels * problem.taps());
  if (is_halved && last.axis.dilation == 1) {
    depth *= real(divide_up(last.axis.kernel, 2)) / real(last.axis.kernel);
  }
  for (int axis = 0; suits_reading_in_place && axis < line_rank(tasks.size().extents, lanes);
       ++axis) {
    depth *= share_meeting_data(problem.axes[axis]);
  }

  const double tile = real(even_piece(divide_up(tasks.size().extents[sliding_axis], tile_spacing),
                                      kernels.most_outputs));
  const double run_count = depth / real(runs.count) * real(runs.pieces());
  const double inputs = run_count * (1 + real(runs.length - 1) / tile);
  const bool shuffles =
      lanes != Lanes::pixels && !broadcasts && (problem.channels > 1 || problem.filters > 1);

  // A further channel only has its weights to load.
  const double run_starts = run_count * (0.2 + 0.8 / real(problem.channels));

  // A short tile waits for each FMA in turn.
  const double arithmetic = (depth + (shuffles ? inputs : 0)) * rates.multiply_add *
                            std::max(1.0, multiply_add_latency / tile);
  double total = vectors * (std::max(arithmetic, inputs * rates.unaligned_load) +
                            (run_starts + 2) * run_overhead * rates.multiply_add / tile +
                            rates.vector_store + rates.multiply_add);

  // Without masks, a row that does not fill a vector is stored through a copy.
  if (lanes == Lanes::pixels && !kernels.masks_loads &&
      last.outputs < kernels.lanes / (is_halved ? 2 : 1)) {
    total += vectors * rates.kernel_call / 4;
  }
  total += real(tasks.count()) * 4 * rates.kernel_call;

  const auto cycles_per_move = [&](bool is_interleaved) {
    return is_interleaved == (lanes == Lanes::pixels)
               ? rates.transposed_vector / real(kernels.lanes)
               : float_bytes * rates.cached_byte;
  };
  if (!suits_reading_in_place) {
    total += real(tasks.blocks()) * InputGather::input_pixels(problem, tasks.size().extents) *
             real(round_up(problem.groups * problem.channels, unit_filters)) *
             cycles_per_move(problem.has_interleaved_input());
  }
  if (!OutputStore::is_direct(problem, lanes)) {
    total += real(problem.pixels()) * real(filters) *
             cycles_per_move(problem.channel_strides.output == 1);
  }
  return total;
}

}  // namespace stridewise
