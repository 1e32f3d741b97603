#include "ops/conv/direct/schedule.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/store.h"
#include "runtime/caches.h"

namespace stridewise {
namespace {

// Long enough that reloading the sums is a small part of a pass. Short enough that its weights stay
// in cache, and that rounding errors grow with the number of passes rather than of products.
constexpr int64_t longest_pass = 640;
constexpr int64_t chunk_depth = 512;

// Keeps the tables of offsets small.
constexpr int64_t most_block_pixels = 4096;

// Costs in cycles, measured roughly on a core with two FMA units and two loads a cycle.
constexpr double cycles_per_stored_vector = 2;
constexpr double cycles_per_copied_float = 0.25;
constexpr double cycles_per_transposed_float = 0.4;
constexpr double cycles_per_awaited_float = 0.3;  // Stores to many planes wait for their lines.
constexpr double cycles_per_scattered_float = 1.2;
constexpr double cycles_per_fetched_float = 0.15;
constexpr double cycles_per_fetched_weight = 0.3;
constexpr double cycles_per_fetched_line = 6;
constexpr double cycles_per_gather = 600;
constexpr double cycles_per_call = 100;

// One multiply-add of vectors, in a tile that is limited by its FMAs or by its loads.
double cycles_per_product(const ConvProblem& problem, const DirectTiling& tiling) {
  const auto width = static_cast<double>(tiling.format.width);
  if (tiling.lanes == Lanes::filters) {
    return tiling.format.width == tiling.lane_count ? 0.85 : 0.53;
  }

  // Otherwise most of its loads straddle two cache lines.
  return std::max(InputGather::aligns(problem) ? 0.54 : 0.58, 1.3 / width);
}

// Moving one float between a tensor and scratch, whose contiguous runs are `run` long.
double cycles_per_move(bool transposes, int64_t step, int64_t run) {
  if (transposes ? run < 3 : step > 2) {
    return cycles_per_scattered_float;
  }
  const double per_run = 2.0 / static_cast<double>(run);
  return (transposes || step == 2 ? cycles_per_transposed_float : cycles_per_copied_float) +
         per_run;
}

double gather_cycles_per_float(const ConvProblem& problem, const DirectTiling& tiling) {
  const PixelAxis& last = problem.axes.back();
  const bool interleaved = problem.has_interleaved_input();
  if (InputGather::transposes(problem, tiling.lanes)) {
    return cycles_per_transposed_float * static_cast<double>(last.axis.stride);
  }
  if (tiling.lanes == Lanes::filters) {
    return cycles_per_move(false, 1,
                           interleaved && problem.groups > 1 ? problem.channels : last.outputs);
  }
  if (!interleaved) {
    return cycles_per_move(false, last.axis.stride, last.outputs);
  }

  // Narrow groups share their cache lines, and each fetches them again.
  const bool shares_lines = problem.groups > 1 && problem.channels < floats_per_cache_line;
  return cycles_per_move(true, last.axis.stride, problem.channels) +
         (shares_lines ? cycles_per_fetched_line / static_cast<double>(problem.channels) : 0);
}

double store_cycles_per_float(const ConvProblem& problem, const DirectTiling& tiling) {
  const PixelAxis& last = problem.axes.back();
  const bool planar = last.strides.output == problem.fold.count;
  if (!planar && problem.channel_strides.output != 1) {
    return cycles_per_scattered_float;
  }
  const bool transposes = planar != (tiling.lanes == Lanes::pixels);
  const int64_t filters = std::min(tiling.format.width, tiling.filters);
  return (transposes && planar ? cycles_per_awaited_float : 0) +
         cycles_per_move(transposes, 1, planar && !transposes ? last.outputs : filters);
}

// Reading one float of the input where it lies.
double fetch_cycles_per_float(const ConvProblem& problem, const DirectTiling& tiling,
                              int64_t panels) {
  // A pointwise tile of filters finds each step in another plane, and every panel waits for that.
  const bool crosses_planes =
      tiling.lanes == Lanes::filters && tiling.taps == 1 && !problem.has_interleaved_input();
  return cycles_per_fetched_float * static_cast<double>(crosses_planes ? panels : 1);
}

struct TaskEstimate {
  double cycles;
  double cached_floats;
};

TaskEstimate estimate_task(const ConvProblem& problem, const DirectTiling& tiling,
                           const Dims& extents, int64_t panels) {
  const auto pixels = static_cast<double>(element_count(extents));
  const auto depth = static_cast<double>(tiling.depth);
  const auto filters = static_cast<double>(
      std::min(panels * tiling.format.width, round_up(tiling.filters, tiling.format.granule)));
  const double passes = std::ceil(depth / static_cast<double>(tiling.pass_depth));
  const double vectors = pixels * filters / static_cast<double>(tiling.lane_count);

  const double input_pixels = InputGather::input_pixels(problem, extents);
  const auto channels = static_cast<double>(problem.channels);
  const auto chunk = static_cast<double>(tiling.chunk_channels);

  double cycles =
      vectors * (depth * cycles_per_product(problem, tiling) + passes * cycles_per_stored_vector);
  const bool in_place = InputGather::reads_in_place(problem, extents, tiling.lanes);
  cycles += input_pixels * channels *
            (in_place ? fetch_cycles_per_float(problem, tiling, panels)
                      : gather_cycles_per_float(problem, tiling));
  cycles += filters * depth * cycles_per_fetched_weight;
  cycles += channels / chunk * (in_place ? cycles_per_call : cycles_per_gather) +
            passes * static_cast<double>(panels) * cycles_per_call;
  if (!tiling.stores_directly) {
    cycles += pixels * filters * store_cycles_per_float(problem, tiling);
  }

  const double sums = !tiling.is_single_pass() ? filters
                      : tiling.stores_directly ? 0
                                               : static_cast<double>(tiling.format.width);

  // The cache holds whole lines, however few of their channels a chunk reads.
  const double held = in_place && problem.has_interleaved_input()
                          ? std::max(chunk, std::min<double>(channels, floats_per_cache_line))
                          : chunk;
  return {cycles, input_pixels * held + pixels * sums};
}

}  // namespace

DirectTiling::DirectTiling(const ConvProblem& problem, Lanes lanes_hold) : lanes(lanes_hold) {
  const auto& table = kernels::table<kernels::GemmKernels>(problem.isa);
  lane_count = table.lanes;
  if (lanes == Lanes::pixels) {
    kernel = InputGather::streams(problem) ? table.tall_across_pixels : table.across_pixels;
  } else {
    kernel = problem.holds_pairs ? table.pairs_across_filters : table.across_filters;
  }

  filters = problem.filters;
  format.groups = problem.groups;
  format.granule = lanes == Lanes::pixels ? 1 : lane_count;
  format.width = even_panel_width(filters, format.granule, kernel.max_filters);
  panels = divide_up(filters, format.width);

  taps = problem.taps();
  depth = problem.channels * taps;

  // A chunk of interleaved channels should be whole cache lines.
  const int64_t fitting = std::max<int64_t>(chunk_depth / taps, 1);
  const int64_t granule = fitting >= floats_per_cache_line / 2 ? floats_per_cache_line : 1;
  chunk_channels =
      std::min(problem.channels, round_up(even_piece(problem.channels, fitting), granule));
  pass_depth = even_piece(chunk_channels * taps, longest_pass);

  stores_directly = OutputStore::is_direct(problem, lanes);
}

// Smaller blocks fetch the weights more often, and smaller parts gather the input more often. Tries
// halving each, and keeps the quickest pair that fits the cache.
DirectSchedule schedule_direct(const ConvProblem& problem, const DirectTiling& tiling,
                               int threads) {
  const int64_t granule = tiling.lanes == Lanes::pixels ? tiling.lane_count : 1;
  const int64_t tile_pixels = tiling.lanes == Lanes::pixels ? 4 * granule : 1;

  // Neighbouring tasks go to one thread, and should share the weights if those outweigh the input.
  // Groups that lie in separate planes share nothing, and are best taken one at a time.
  const bool blocks_first = tiling.filters * tiling.taps > problem.pixels() ||
                            (tiling.format.groups > 1 && !problem.has_interleaved_input());

  // What a task keeps coming back to must share the second-level cache with the weights and the
  // output that stream through it. Where a miss costs more, it keeps further from the limit.
  const double share = has_slow_shared_cache() ? 0.25 : 0.5;
  const double cached_floats = share * static_cast<double>(cache_sizes().second) / float_bytes;

  std::optional<DirectSchedule> best;
  for (int64_t limit = std::min(problem.pixels(), most_block_pixels); limit > 0; limit /= 2) {
    const BlockGrid grid(
        problem, limit,
        limit > tile_pixels && limit < problem.axes.back().outputs ? tile_pixels : granule);
    const int64_t blocks = grid.size() * tiling.format.groups;

    bool could_shrink = true;
    for (int64_t panels = tiling.panels;; panels = divide_up(panels, 2)) {
      const TaskEstimate task = estimate_task(problem, tiling, grid.extents(), panels);
      const int64_t parts = divide_up(tiling.panels, panels);
      const int64_t tasks = blocks * parts;

      // Threads never run quite evenly, and the last task is what the others wait for.
      const double rounds =
          static_cast<double>(divide_up(tasks, threads)) + (threads > 1 ? 0.15 : 0);
      const double overflow = std::max(task.cached_floats / cached_floats, 1.0);
      const double cycles = rounds * task.cycles * overflow;
      if (!best || cycles < best->cycles) {
        best = {grid, panels, parts, tasks, blocks_first, cycles};
      }

      const bool is_small_enough = overflow == 1 && (threads == 1 || tasks >= 16 * threads);
      could_shrink = could_shrink && !(is_small_enough && parts == 1);
      if (is_small_enough || panels == 1) {
        break;
      }
    }
    if (!could_shrink) {
      break;
    }
  }
  return *best;
}

}  // namespace stridewise
