#include "ops/conv/direct/integer_tiling.h"

#include <cmath>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "ops/gemm/tile_cost.h"

namespace stridewise {
namespace {

// How far apart neighbouring outputs' windows lie in a gathered plane: 1 or 2.
int64_t plane_step(const ConvProblem& problem) {
  const Axis& last = problem.axes.back().axis;
  return last.stride == 2 && last.dilation == 1 && last.kernel >= 2 ? 2 : 1;
}

// About how many words of input a sum is made of.
int64_t estimate_steps(const ConvProblem& problem, const IntegerTiling& tiling) {
  const Axis& last = problem.axes.back().axis;
  const int64_t width = tiling.reach;
  const int64_t rows = problem.taps() / last.kernel;
  switch (tiling.lanes) {
    case Lanes::filters:
      return rows * (problem.groups == 1 && last.dilation == 1
                         ? divide_up(last.kernel * problem.channels, width)
                         : last.kernel * divide_up(problem.channels, width));
    case Lanes::pixels:
      return rows * problem.channels *
             (last.stride == plane_step(problem)
                  ? divide_up(last.kernel, divide_up(width, last.dilation))
                  : last.kernel);
    case Lanes::channels:
      break;
  }
  return problem.channels > 1 ? problem.taps() * tiling.group_words
                              : divide_up(problem.taps(), width);
}

// The kernel runs on through the ends of the input's rows.
double vectors_per_plane(const ConvProblem& problem, const IntegerTiling& tiling,
                         const Dims& extents) {
  Dims one_row = Dims::repeated(extents.size(), 1);
  one_row.back() = extents.back();
  const int64_t window_rows = problem.taps() / problem.axes.back().axis.kernel;
  const double pitch = InputGather::input_pixels(problem, one_row) /
                       static_cast<double>(window_rows * plane_step(problem));

  const int64_t rows = element_count(extents) / extents.back();
  const double length = static_cast<double>(rows - 1) * pitch + static_cast<double>(extents.back());
  return 4 * std::ceil(length / static_cast<double>(4 * tiling.lane_count));
}

// For one group.
double cycles_in_tiles(const ConvProblem& problem, const IntegerTiling& tiling,
                       const TaskSize& size, int64_t steps) {
  const Rates& rates = problem.machine.rates;
  const int64_t pixels = element_count(size.extents);
  const int64_t tiles = InputGather::tiles_of(problem, size.extents, tiling.kernel.tile_lines);
  const auto vectors = static_cast<double>(divide_up(size.filters, tiling.lane_count));
  const auto panels = static_cast<double>(divide_up(size.filters, tiling.format.width));
  const auto weight_bytes = static_cast<double>(steps * tiling.reach * tiling.lane_count);
  return tile_cycles(rates, static_cast<double>(tiles), vectors, static_cast<double>(steps)) +
         vectors * (static_cast<double>(pixels) * rates.vector_store +
                    weight_bytes * rates.fetched_byte) +
         panels * 5 * rates.kernel_call;
}

double kernel_cycles(const ConvProblem& problem, const IntegerTiling& tiling, const TaskSize& size,
                     bool sums_windows, bool has_zero_point) {
  const Rates& rates = problem.machine.rates;
  const int64_t steps = estimate_steps(problem, tiling);
  const int64_t pixels = element_count(size.extents);
  const auto per_vector = [&](double per_step) {
    const double widening = tiling.widens_bytes() ? rates.vector_operation : 0;
    return static_cast<double>(steps) * (per_step + widening) + rates.vector_store;
  };

  switch (tiling.lanes) {
    case Lanes::filters: {
      if (tiling.kernel.tile_lines > 0) {
        return static_cast<double>(size.groups) * cycles_in_tiles(problem, tiling, size, steps);
      }
      const int64_t filters = size.filters + (sums_windows ? tiling.lane_count : 0);
      const auto stored = static_cast<double>(pixels * divide_up(filters, tiling.lane_count));
      const double share = tiling.kernel.measures != nullptr
                               ? short_sums_share(pixels, filters, has_zero_point)
                           : tiling.multiplies_twice ? 1.5
                                                     : 1;
      const auto words = static_cast<double>(steps * tiling.kernel.step_words);
      return static_cast<double>(size.groups) *
             (dense_cycles(rates, tiling.format, pixels, filters,
                           std::llround(std::ceil(share * words))) +
              stored * rates.vector_store);
    }
    case Lanes::pixels: {
      // The wider a load, the more often it straddles two cache lines. Each serves two vectors.
      const double straddling =
          static_cast<double>(tiling.lane_count * integer_word_bytes) / cache_line_bytes;
      const double per_step = rates.unaligned_load / 2 * (1 + straddling / 2);
      return static_cast<double>(size.groups * size.filters) *
             vectors_per_plane(problem, tiling, size.extents) * per_vector(per_step);
    }
    case Lanes::channels:
      break;
  }

  // A depthwise word takes two shuffles to put together. A group's takes one for all its vectors.
  const double per_step =
      problem.channels == 1
          ? 2 * rates.vector_operation
          : rates.multiply_add * (1 + 0.5 / static_cast<double>(tiling.group_words));
  return static_cast<double>(pixels * 4 *
                             divide_up(size.groups * problem.filters, tiling.format.width)) *
         per_vector(per_step);
}

}  // namespace

IntegerTiling::IntegerTiling(const ConvProblem& problem, const kernels::IntegerKernelSet& set,
                             Lanes lanes_hold)
    : lanes(lanes_hold), skipping(set.skipping) {
  const auto& table = kernels::table<kernels::IntegerGemmKernels>(problem.machine.isa);
  lane_count = table.lanes;
  multiplies_twice = &set == &table.small;
  switch (lanes) {
    case Lanes::filters:
      kernel = set.across_filters;
      input = {.loads_many_pixels = kernel.tile_lines > 0};
      format = dense_format(problem);
      break;
    case Lanes::pixels:
      kernel = plane_step(problem) == 1 ? set.across_pixels : set.across_even_pixels;
      input = {.is_planar = true, .pixel_step = plane_step(problem), .joins_rows = true};
      break;
    case Lanes::channels:
      kernel = problem.channels == 1 ? set.across_channels : set.across_groups;
      group_words = divide_up(problem.channels, integer_word_bytes);
      input = {.channel_granule = 4 * lane_count};
      format = {.width = 4 * lane_count, .granule = 4 * lane_count, .shuffles_blocks = true};
      break;
  }
  input.dtype = kernel.input;
  format.dtype = kernel.weights;
  format.measures = kernel.measures;
  reach = word_elements() - (kernel.run == set.across_pixels.run ? 1 : 0);
}

Schedule integer_schedule(const ConvProblem& problem, const ConvWeights& weights,
                          const IntegerTiling& tiling, int threads) {
  const bool sums_windows = tiling.kernel.weights == DType::int8 && !is_symmetric(weights);
  const bool has_zero_point = unsigned_zero_point(problem) != 0;
  const bool may_skip =
      !has_zero_point &&
      IntegerSkipping::suits(tiling.skipping, {problem.pixels(), problem.filters,
                                               problem.channels / tiling.word_elements()});

  // A task that skips pairs of zeros first widens its weights.
  const double per_filter = may_skip && tiling.skipping.steps_per_offset > 1
                                ? static_cast<double>(problem.channels * problem.taps()) *
                                      problem.machine.rates.vector_operation / 4
                                : 0;
  const auto estimate = [&](const TaskSize& size) {
    return InputGather::cost(problem, tiling.input, size.extents, size.groups * problem.channels) +
           TaskCost{kernel_cycles(problem, tiling, size, sums_windows, has_zero_point) +
                    per_filter * static_cast<double>(size.groups * size.filters)} +
           OutputStore::cost(problem, tiling.lanes, size);
  };

  TaskSize granule = {row_granules(problem),
                      tiling.lanes == Lanes::channels ? tiling.format.width / problem.filters : 1,
                      tiling.format.width};
  if (may_skip) {
    granule.filters = IntegerSkipping::column_granule(tiling.skipping, tiling.format.width);
  }
  TaskSpace space = TaskSpace::of(problem);
  TaskRules rules = {granule};
  keep_rows_with_threads(problem, threads, space, rules);
  return quickest_tasks(space, rules, integer_cache_budget(problem.machine), threads, estimate);
}

}  // namespace stridewise
