#include "ops/conv/direct/tiling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/amx/amx.h"
#include "ops/conv/tiling/store.h"
#include "ops/gemm/blocks.h"
#include "ops/gemm/multiply.h"
#include "ops/gemm/tile_cost.h"

namespace stridewise {
namespace {

// Long enough that reloading the sums is a small part of a pass. Short enough that its weights stay
// in cache, and that rounding errors grow with the number of passes rather than of products.
constexpr int64_t longest_pass = 640;
constexpr int64_t chunk_depth = 512;

// Tiles are so quick that storing their sums between passes would show.
constexpr int64_t tile_chunk_depth = 2304;

// Planes a multiple of this stride apart share a few sets of the cache. With more of them than it
// has ways, reading them in step evicts what is still needed.
constexpr int64_t most_planes_read_in_place = 8;
constexpr int64_t crowding_stride = 256;

// Single floats can be broadcast from any layout, but from planes each step of a tile touches
// another cache line. Interleaving them pays once enough products read the result.
bool repays_interleaving(const ConvProblem& problem) {
  return problem.channels >= 32 && problem.filters * problem.taps() >= 128;
}

// With few filters, a copy of the input would take about as long as the products. The tall kernel
// fetches its vectors of pixels while it multiplies.
bool streams_pixels(const ConvProblem& problem) {
  const auto& tall = kernels::table<kernels::GemmKernels>(problem.machine.isa).tall_across_pixels;
  return tall.run != nullptr && problem.taps() == 1 && problem.filters <= 2 * tall.max_filters;
}

// In place, most vectors straddle two cache lines, and every panel of filters pays for that again.
bool aligns_pixels(const ConvProblem& problem) {
  return problem.taps() == 1 && problem.filters >= 16 && !streams_pixels(problem);
}

// How many of a pixel's words stay together, and how many words a kernel that can take `longest`
// then multiplies at once. Few channels would leave most of that to zeros, so they run on along a
// row of the window: 7 taps of 3 channels are 14 words.
std::pair<int64_t, int64_t> runs_of_words(const ConvProblem& problem, int64_t longest) {
  const Axis& last = problem.axes.back().axis;
  const int64_t words = divide_up(problem.channels, 2);
  if (words >= longest) {
    return {longest, longest};
  }
  const int64_t row = words * (reads_every_position(last, last.stride) ? last.kernel : 1);
  int64_t run = longest;
  while (row % run != 0) {
    --run;
  }
  return {words, run};
}

const FloatSkipping::Kernel& skipping_kernel(const ConvProblem& problem) {
  return kernels::table<kernels::GemmKernels>(problem.machine.isa).skipping;
}

// Zeros are found among neighbouring channels, so those must stay together at each tap. A chunk is
// then one run of them, which has to fit a pass.
int64_t skipping_run(const ConvProblem& problem) {
  const int64_t taps = problem.taps();
  for (const int64_t run : {64, 48, 32}) {
    if (taps > 1 && problem.channels % run == 0 && run * taps <= longest_pass &&
        problem.has_interleaved_input() && problem.channel_strides.input == 1 &&
        FloatSkipping::suits(skipping_kernel(problem), {std::numeric_limits<int64_t>::max(),
                                                        problem.filters, run * taps, run})) {
      return run;
    }
  }
  return 1;
}

// Each step of a pointwise layer finds a planar input in another cache line, and the next tile
// comes back to the same lines. So its chunks are short enough for the first level.
int64_t longest_chunk(const ConvProblem& problem, const DirectTiling& tiling) {
  if (tiling.kernel.tile_lines > 0) {
    return tile_chunk_depth;
  }
  const bool crosses_planes = tiling.lanes == Lanes::filters && tiling.taps == 1 &&
                              tiling.products == FloatProducts::float32 &&
                              !problem.has_interleaved_input();
  const int64_t held = problem.machine.caches.first / (tiling.format.width * float_bytes);
  return crosses_planes ? std::min(held, chunk_depth) : chunk_depth;
}

// The smaller of the two, unless the input has zeros to skip, which takes the weights as they lie.
// An input that is being rounded takes the gate for nothing.
Gated gated_operand(const ConvProblem& problem, FloatProducts products) {
  if (!problem.is_gated || products != FloatProducts::float32) {
    return problem.is_gated ? Gated::input : Gated::nothing;
  }
  const int64_t pixels = problem.pixels() / problem.batch;
  const bool skips =
      problem.is_rectified &&
      FloatSkipping::suits(skipping_kernel(problem), {pixels, problem.filters, problem.channels}) &&
      FloatSkipping::share_when_rectified(skipping_kernel(problem), problem.filters) < 1;
  return pixels < problem.filters || skips ? Gated::input : Gated::weights;
}

// One step for one vector of sums, in a tile that is limited by its FMAs or by its loads.
double step_cycles(const ConvProblem& problem, const DirectTiling& tiling) {
  const Rates& rates = problem.machine.rates;
  if (tiling.lanes == Lanes::pixels) {
    constexpr double straddling = 1.1;
    return std::max(rates.multiply_add * (aligns_pixels(problem) ? 1 : straddling),
                    rates.unaligned_load / static_cast<double>(tiling.format.width));
  }

  if (problem.is_rectified && tiling.may_skip(problem, problem.pixels(), problem.filters)) {
    return rates.multiply_add *
           FloatSkipping::share_when_rectified(skipping_kernel(problem), problem.filters);
  }
  const double multiply_add =
      tiling.format.width == tiling.lane_count ? rates.narrow_multiply_add : rates.multiply_add;
  return tiling.products == FloatProducts::widened_pairs
             ? 2 * multiply_add + rates.vector_operation / 2
             : multiply_add;
}

// Reading one chunk of the input where it lies.
TaskCost in_place_cost(const ConvProblem& problem, const DirectTiling& tiling, const Dims& extents,
                       int64_t panels) {
  const Rates& rates = problem.machine.rates;
  const bool interleaved = problem.has_interleaved_input();
  const double pixels = InputGather::input_pixels(problem, extents);
  const int64_t width = element_bytes(problem.input_dtype);
  const int64_t bytes = tiling.chunk_channels * width;

  // A pointwise tile of filters finds each step in another plane, and every panel waits for that.
  const bool crosses_planes = tiling.lanes == Lanes::filters && tiling.taps == 1 && !interleaved;
  const int64_t read = bytes * (crosses_planes ? panels : 1);

  // The cache holds whole lines, however few of their channels a chunk reads.
  const int64_t held =
      interleaved ? std::max(bytes, std::min(problem.channels * width, cache_line_bytes)) : bytes;
  return {rates.kernel_call + pixels * static_cast<double>(read) * rates.cached_byte,
          pixels * static_cast<double>(held)};
}

// A row that ends within a vector is filled up on its way in, and stored lane by lane.
double ragged_cycles(const ConvProblem& problem, const DirectTiling& tiling, const TaskSize& size) {
  const int64_t row = problem.axes.back().outputs;
  if (tiling.lanes != Lanes::pixels || row % tiling.lane_count == 0) {
    return 0;
  }
  const double row_ends = static_cast<double>(element_count(size.extents)) /
                          static_cast<double>(round_up(row, tiling.lane_count));
  return row_ends * static_cast<double>(problem.channels + size.filters) * 4 *
         problem.machine.rates.scattered_element;
}

TaskCost estimate_task(const ConvProblem& problem, const DirectTiling& tiling,
                       const TaskSize& size) {
  const Rates& rates = problem.machine.rates;
  const int64_t panels = divide_up(size.filters, tiling.format.width);
  const auto pixels = static_cast<double>(element_count(size.extents));
  const auto depth = static_cast<double>(tiling.depth);
  const auto filters = static_cast<double>(round_up(size.filters, tiling.format.granule));
  const double passes = std::ceil(depth / static_cast<double>(tiling.pass_depth));

  // The widening kernel takes leftover pixels one at a time, each waiting as long as a whole tile.
  const double leftover = tiling.products == FloatProducts::widened_pairs
                              ? std::fmod(pixels, kernels::GemmKernels::widening_rows)
                              : 0;
  const double vectors = (pixels + leftover * (kernels::GemmKernels::widening_rows - 1)) * filters /
                         static_cast<double>(tiling.lane_count);

  const TaskCost chunk =
      tiling.reads_in_place(problem, size.extents) && tiling.gated != Gated::input
          ? in_place_cost(problem, tiling, size.extents, panels)
          : InputGather::cost(problem, tiling.input, size.extents, tiling.chunk_channels);
  const double chunks = depth / static_cast<double>(tiling.step_of(tiling.chunk_channels));

  const int64_t tile_lines = tiling.kernel.tile_lines;
  const double products =
      tile_lines == 0
          ? vectors * depth * step_cycles(problem, tiling)
          : tile_cycles(
                rates,
                static_cast<double>(InputGather::tiles_of(problem, size.extents, tile_lines)),
                filters / static_cast<double>(tiling.lane_count),
                depth / static_cast<double>(tiling.run_words));
  const double arithmetic = products + passes * (vectors * rates.vector_store +
                                                 static_cast<double>(panels) * rates.kernel_call *
                                                     (tile_lines == 0 ? 1 : 5));
  const double weights =
      filters * depth * float_bytes *
      (rates.fetched_byte + (tiling.gated == Gated::weights ? rates.cached_byte : 0));
  const double stores = pixels * filters *
                        OutputStore::cycles_per_output(problem, tiling.lanes, size.extents,
                                                       std::min(tiling.format.width, size.filters));

  const double waiting_sums = !tiling.is_single_pass() ? filters
                              : OutputStore::is_direct(problem, tiling.lanes)
                                  ? 0
                                  : static_cast<double>(tiling.format.width);
  return {
      chunks * chunk.cycles + arithmetic + weights + stores + ragged_cycles(problem, tiling, size),
      chunk.cached_bytes + pixels * waiting_sums * float_bytes};
}

}  // namespace

DirectTiling::DirectTiling(const ConvProblem& problem, Lanes lanes_hold, FloatProducts multiplied)
    : lanes(lanes_hold),
      products(multiplied),
      gated(gated_operand(problem, multiplied)),
      taps(problem.taps()) {
  const auto& table = kernels::table<kernels::GemmKernels>(problem.machine.isa);
  lane_count = table.lanes;
  if (lanes == Lanes::pixels) {
    kernel = streams_pixels(problem) ? table.tall_across_pixels : table.across_pixels;
    input = {.is_planar = true, .row_granule = lane_count, .pixel_step = 1};
  } else if (products == FloatProducts::float32) {
    kernel = table.across_filters;
    input = {.is_planar = !problem.has_interleaved_input() && gated != Gated::input &&
                          !repays_interleaving(problem)};
    format.step_words = run_words = skipping_run(problem);
  } else {
    STRIDEWISE_DCHECK(problem.may_round ||
                      (problem.input_dtype == DType::bfloat16 && problem.channels % 2 == 0));
    kernel = products == FloatProducts::tile_pairs
                 ? kernels::table<kernels::AmxKernels>(problem.machine.isa).bfloat16
             : products == FloatProducts::dot_pairs ? table.bfloat16_dot_across_filters
                                                    : table.bfloat16_across_filters;
    std::tie(format.step_words, run_words) = runs_of_words(problem, kernel.step_words);
    input = {.dtype = DType::bfloat16,
             .channel_granule = 2 * format.step_words,
             .loads_many_pixels = kernel.tile_lines > 0};
  }

  format.groups = problem.groups;
  format.granule = lanes == Lanes::pixels ? 1 : lane_count;
  format.width = even_piece_of_granules(problem.filters, format.granule, kernel.max_filters);
  format.dtype = input.dtype;

  word_channels = float_bytes / element_bytes(input.dtype);
  depth = step_of(problem.channels);

  // A chunk of interleaved channels should be whole cache lines.
  const int64_t words = depth / taps;
  const bool has_tiles = kernel.tile_lines > 0;
  const int64_t fitting = std::max<int64_t>(longest_chunk(problem, *this) / taps, 1);
  const int64_t granule =
      has_tiles || fitting >= floats_per_cache_line / 2 ? floats_per_cache_line : 1;
  chunk_channels = word_channels * std::min(words, round_up(even_piece(words, fitting), granule));
  if (products == FloatProducts::float32 && run_words > 1) {
    chunk_channels = run_words * even_piece(words / run_words, longest_pass / (run_words * taps));
  }
  pass_depth =
      has_tiles ? step_of(chunk_channels) : even_piece(step_of(chunk_channels), longest_pass);
}

bool DirectTiling::may_skip(const ConvProblem& problem, int64_t pixels, int64_t filters) const {
  return lanes == Lanes::filters && products == FloatProducts::float32 && gated != Gated::weights &&
         FloatSkipping::suits(skipping_kernel(problem), skipped_block(pixels, filters));
}

bool DirectTiling::rounds_in_place(const ConvProblem& problem) const {
  const auto is_plain = [](const PixelAxis& source) {
    return source.axis.kernel == 1 && !source.axis.is_padded();
  };
  return input.dtype == DType::bfloat16 && problem.input_dtype == DType::float32 &&
         problem.channel_strides.input == 1 && std::ranges::all_of(problem.axes, is_plain);
}

double DirectTiling::least_cycles(const ConvProblem& problem) const {
  const double sums = static_cast<double>(depth) *
                      static_cast<double>(round_up(problem.filters, format.granule)) /
                      static_cast<double>(lane_count) * step_cycles(problem, *this);
  const double stores =
      static_cast<double>(problem.filters) *
      OutputStore::cycles_per_output(problem, lanes, TaskSpace::of(problem).pixels,
                                     std::min(format.width, problem.filters));
  return static_cast<double>(problem.pixels()) * static_cast<double>(problem.groups) *
         (sums + stores);
}

bool DirectTiling::reads_in_place(const ConvProblem& problem, const Dims& extents) const {
  if (problem.input_dtype != input.dtype || input.is_planar == problem.has_interleaved_input()) {
    return false;
  }
  for (int number = 0; number < extents.size(); ++number) {
    const auto& [axis, outputs, strides, is_causal] = problem.axes[number];
    if (Wide{extents[number] - 1} * axis.stride + axis.span() > axis.size ||
        strides.input % word_channels != 0) {
      return false;
    }
  }

  const PixelAxis& last = problem.axes.back();
  if (lanes == Lanes::pixels) {
    return last.strides.input == 1 && last.axis.stride == 1 && !aligns_pixels(problem);
  }
  if (!input.is_planar) {
    return word_channels == 1 || problem.channel_strides.input == 1;
  }
  return problem.channels <= most_planes_read_in_place ||
         problem.channel_strides.input % crowding_stride != 0;
}

// A tile of pixels is four vectors wide at most.
Schedule DirectTiling::schedule(const ConvProblem& problem, int threads) const {
  TaskRules rules = {.granule = {row_granules(problem, input.row_granule), 1, format.width},
                     .row_piece = lanes == Lanes::pixels ? 4 * lane_count : 1,
                     .joins_groups = false};
  if (may_skip(problem, problem.pixels(), problem.filters)) {
    rules.granule.filters = FloatSkipping::column_granule(skipping_kernel(problem), format.width);
  }
  if (problem.is_gated) {
    rules.most_pixels = std::min(rules.most_pixels, problem.pixels() / problem.batch);
  }
  TaskSpace space = TaskSpace::of(problem);
  keep_rows_with_threads(problem, threads, space, rules);
  return quickest_tasks(space, rules, {problem.machine.resident_bytes()}, threads,
                        [&](const TaskSize& size) { return estimate_task(problem, *this, size); });
}

}  // namespace stridewise
