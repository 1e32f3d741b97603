#include "ops/conv/winograd/schedule.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "kernels/winograd/float.h"
#include "kernels/winograd/points.h"
#include "ops/conv/tiling/blocks.h"
#include "runtime/caches.h"

namespace stridewise {
namespace {

using kernels::WinogradKernels;

// Sums of the longest kind err by up to 2.6e-7, so 30 times that keeps the bound of 1e-5.
constexpr double most_error_variance = 30 * 30;

constexpr int most_segment_taps = 7;

// By points and taps.
constexpr auto error_variances = [] {
  std::array<std::array<double, most_segment_taps + 1>, kernels::most_points + 1> table = {};
  for (int points = kernels::fewest_points; points <= kernels::most_points; ++points) {
    for (int taps = 2; taps < points && taps <= most_segment_taps; ++taps) {
      table[points][taps] = kernels::winograd_points(points).error_variance(taps);
    }
  }
  return table;
}();

constexpr double most_block_bytes = 4 << 20;

// Costs in cycles, fitted on a core with two FMA units.
constexpr double cycles_per_product = 0.52;
constexpr double cycles_per_line_vector = 1.5;
constexpr double cycles_per_point_vector = 2;
constexpr double cycles_per_copied_vector = 2.5;
constexpr double cycles_per_transposed_vector = 4.5;
constexpr double cycles_per_gather = 250;
constexpr double cycles_per_register_tile = 30;
constexpr double cycles_per_packed_weight = 0.5;
constexpr double cycles_per_profiled_weight = 1;

// Transforms vary far more between processors than products do, and they round more. A close call
// therefore goes to a direct algorithm.
constexpr double caution = 1.2;

// Bytes per cycle, from beyond a core's own caches.
struct Rates {
  double shared_cache;
  double memory;
};

constexpr Rates usual_rates = {20, 11};

// Weights that no cache holds come at the rate that main memory has for each of several cores.
constexpr double uncached_weight_rate = 5;
constexpr double most_cached_weight_bytes = 24 << 20;

Rates rates() {
  return has_slow_shared_cache() ? Rates{8, 7} : usual_rates;
}

double real(int64_t count) {
  return static_cast<double>(count);
}

// Calls `visit(choice, variance)` for each sensible way to cut up an axis.
template <class Visit>
void for_each_choice(const PixelAxis& source, const Visit& visit) {
  visit(WinogradAxis::plain(source), 1.0);
  if (source.is_causal) {
    return;
  }

  const Axis& axis = source.axis;
  const int64_t sequence_outputs = divide_up(source.outputs, output_spacing(axis));
  const int64_t sequence_taps = divide_up(axis.kernel, tap_spacing(axis));

  for (int64_t taps = 2; taps <= std::min<int64_t>(sequence_taps, most_segment_taps); ++taps) {
    // Fewer taps may make as few segments, and fewer outputs as few tiles.
    if (taps != even_piece(sequence_taps, taps) || (taps < 3 && taps < sequence_taps)) {
      continue;
    }
    for (int64_t outputs = 2; outputs + taps - 1 <= kernels::most_points; ++outputs) {
      const WinogradAxis choice = {{source.outputs, outputs, output_spacing(axis)},
                                   {axis.kernel, taps, tap_spacing(axis)}};
      if (outputs == even_piece(sequence_outputs, outputs)) {
        visit(choice, error_variances[choice.points()][taps]);
      }
    }
  }
}

// Nothing unless the outermost window has the right taps, and at least twice as many points.
std::optional<WinogradScheme> with_kept_taps(WinogradScheme scheme) {
  constexpr int taps = WinogradKernels::kept_taps;
  WinogradAxis& outermost = *std::ranges::find_if(
      scheme, [](const WinogradAxis& axis) { return axis.segments.count > 1; });
  outermost.keeps_taps = outermost.segments.count == taps && outermost.segments.length == taps &&
                         outermost.points() >= 2 * taps;
  return outermost.keeps_taps ? std::optional(scheme) : std::nullopt;
}

// What one step of tiles costs to transform, in cycles.
struct TransformCosts {
  TransformCosts(const ConvProblem& problem, const WinogradScheme& scheme,
                 const WinogradShape& shape) {
    const WinogradAxis& last = scheme.back();
    const double at_points = real(shape.points * shape.step_tiles);
    const double gathered =
        real(shape.outer_points * last.inputs_of(shape.patch_steps)) / real(shape.patch_steps);

    // Long lines take more arithmetic per vector.
    const auto per_vector = [](const WinogradAxis& axis) {
      return cycles_per_line_vector * std::max(1.0, axis.points() / 6.0);
    };
    double input_lines = at_points * (per_vector(last) + cycles_per_point_vector);
    double output_lines = input_lines;
    double outputs = real(shape.outer_points * last.step_outputs());
    for (int number = scheme.size() - 2; number >= 0; --number) {
      if (const WinogradAxis& axis = scheme[number]; axis.is_transformed()) {
        input_lines += gathered * per_vector(axis);
        output_lines += outputs * per_vector(axis);
        outputs *= real(axis.tiles.length) / axis.points();
      }
    }

    // Channels too few for a vector are moved one by one.
    const bool interleaved = problem.has_interleaved_input();
    const double slabs = real(divide_up(shape.depth, shape.lanes));
    const double segments = real(shape.depth / problem.channels);
    const int64_t step = problem.axes.back().axis.stride;
    const double moves =
        (problem.channels < 4 || step > 2) && !interleaved
            ? real(shape.depth)
            : std::max(slabs, segments) * (interleaved ? cycles_per_copied_vector
                                                       : cycles_per_transposed_vector * real(step));
    input = slabs * input_lines + gathered * moves +
            std::max(slabs / 2, segments) * cycles_per_gather / real(shape.patch_steps);

    const bool planar_output = problem.channel_strides.output != 1;
    output = real(divide_up(problem.filters, shape.lanes)) *
             (output_lines +
              outputs * (planar_output ? cycles_per_transposed_vector : cycles_per_copied_vector) +
              cycles_per_gather / 2 / real(shape.patch_steps));
  }

  double input;
  double output;
};

double weight_count(const ConvProblem& problem, const WinogradShape& shape) {
  return real(shape.packed_points) * real(shape.depth) *
         real(round_up(problem.filters, shape.lanes));
}

// Two schemes that serve inputs of every size tolerably.
bool is_common(const WinogradScheme& scheme) {
  const auto has_only = [&](int points) {
    return std::all_of(scheme.begin(), scheme.end(), [&](const WinogradAxis& axis) {
      return !axis.keeps_taps && axis.points() == (axis.segments.count > 1 ? points : 1);
    });
  };
  return has_only(4) || has_only(6);
}

// The products of one group over one block, if nothing had to be fetched.
double arithmetic_cycles(const ConvProblem& problem, const WinogradShape& shape, int64_t tiles) {
  const bool evaluates = shape.evaluated_points > 0;
  const int64_t rounds =
      divide_up(tiles, kernels::table<WinogradKernels>(problem.isa).register_tiles);
  const int64_t passes =
      divide_up(shape.depth, evaluates ? WinogradKernels::longest_sum_of_kept_taps
                                       : WinogradKernels::longest_sum);

  // Fewer than five rows of sums cannot hide the latency of an FMA. Evaluating kept taps is like
  // two more rows in each register tile.
  const int64_t rows = std::max<int64_t>(tiles + (evaluates ? 2 * rounds : 0), 5);
  const double vectors =
      real(shape.points) * real(shape.depth) * real(divide_up(problem.filters, shape.lanes));
  return vectors * real(rows) * cycles_per_product +
         real(shape.points * shape.panels * rounds * passes) * cycles_per_register_tile;
}

// Fetching one group's weights for one of its `blocks`, each of which takes `block_bytes`.
double weight_cycles(const ConvProblem& problem, const WinogradShape& shape, WeightUse use,
                     double block_bytes, int64_t blocks) {
  const double second_level = real(cache_sizes().second);
  const double bytes = weight_count(problem, shape) * sizeof(float);
  const double all_bytes = bytes * real(problem.groups);
  if (bytes + block_bytes < 0.75 * second_level) {
    return 0;
  }

  // Weights hardly larger than the second level mostly stay there, however slow the third is.
  if (all_bytes < shared_cache_bytes) {
    return bytes / (all_bytes < 1.5 * second_level ? usual_rates : rates()).shared_cache;
  }
  if (all_bytes > most_cached_weight_bytes) {
    return bytes / uncached_weight_rate;
  }

  // After other layers have had their turn, the first block finds nothing in cache.
  const bool starts_cold = use == WeightUse::in_turn || use == WeightUse::varied;
  return std::max(bytes / rates().memory,
                  starts_cold ? bytes / uncached_weight_rate / real(blocks) : 0);
}

// All the panels of one group over one of its `blocks`.
double multiply_cycles(const ConvProblem& problem, const WinogradShape& shape, WeightUse use,
                       int64_t tiles, int64_t blocks) {
  const double arithmetic = arithmetic_cycles(problem, shape, tiles);
  const double input_bytes = real(shape.points * tiles * sizeof(float)) * real(shape.depth);
  const double sum_bytes = real(shape.points * tiles * shape.panel_width * sizeof(float));
  const double overflow =
      std::clamp((input_bytes + sum_bytes) / real(cache_sizes().second) * 2 - 1, 0.0, 1.0);

  const double fetching =
      weight_cycles(problem, shape, use, input_bytes + sum_bytes, blocks) +
      overflow * (input_bytes * real(shape.panels + 1) + 2 * sum_bytes * real(shape.panels)) /
          rates().shared_cache;

  // Prefetching hides much of the shorter one.
  return std::max(arithmetic, fetching) + 0.3 * std::min(arithmetic, fetching);
}

// The transforms have too little arithmetic to hide tensors that come from main memory.
double streaming_cycles(const ConvProblem& problem) {
  const double bytes = real(problem.pixels()) * real(problem.groups) *
                       real(problem.channels + problem.filters) * sizeof(float);
  return std::max(bytes - shared_cache_bytes, 0.0) / rates().memory;
}

}  // namespace

WinogradShape::WinogradShape(const ConvProblem& problem, const WinogradScheme& scheme)
    : lanes(kernels::table<WinogradKernels>(problem.isa).lanes),
      depth(problem.channels),
      panel_width(WinogradKernels::panel_vectors * lanes),
      panels(divide_up(problem.filters, panel_width)),
      row_steps(scheme.back().steps()),
      steps(row_steps),
      step_tiles(scheme.back().tiles.spacing) {
  for (const WinogradAxis& axis : scheme) {
    outer_points = points;
    points *= axis.points();
    packed_points *= axis.packed_points();
    evaluated_points += axis.keeps_taps ? axis.points() : 0;
    depth *= axis.segments.pieces();
    steps *= &axis == &scheme.back() ? 1 : axis.tiles.pieces();
  }

  // From planes, longer runs gain more than a patch loses by overflowing the first level.
  const int64_t patch_bytes = cache_sizes().first * (problem.has_interleaved_input() ? 1 : 2);
  const int64_t fitting =
      patch_bytes / float_bytes / panel_width / outer_points / scheme.back().step_outputs();
  patch_steps = even_piece(row_steps, std::max<int64_t>(fitting, 1));
}

Block outputs_of_tile(const WinogradScheme& scheme, int64_t tile) {
  Block block = {Dims::repeated(scheme.size(), 0), Dims::repeated(scheme.size(), 0)};
  for (int axis = scheme.size() - 1; axis >= 0; --axis) {
    const Interleaving& tiles = scheme[axis].tiles;
    const int64_t count =
        axis == scheme.size() - 1 ? scheme[axis].steps() * tiles.spacing : tiles.pieces();
    block.start[axis] = tiles.first_of(tile % count);
    block.count[axis] = tiles.members_from(block.start[axis]);
    tile /= count;
  }
  return block;
}

double amplification(const WinogradScheme& scheme) {
  double variance = 1;
  for (const WinogradAxis& axis : scheme) {
    variance *= axis.is_transformed() ? error_variances[axis.points()][axis.segments.length] : 1;
  }
  return std::sqrt(variance);
}

void for_each_winograd_scheme(const ConvProblem& problem,
                              FunctionRef<void(const WinogradScheme&)> visit) {
  WinogradScheme scheme;
  const auto extend = [&](const auto& self, double variance) -> void {
    if (scheme.size() == problem.axes.size()) {
      if (variance > 1) {
        visit(scheme);
        if (const std::optional<WinogradScheme> lean = with_kept_taps(scheme)) {
          visit(*lean);
        }
      }
      return;
    }
    for_each_choice(problem.axes[scheme.size()], [&](const WinogradAxis& choice, double factor) {
      if (variance * factor <= most_error_variance) {
        scheme.push_back(choice);
        self(self, variance * factor);
        scheme.pop_back();
      }
    });
  };
  extend(extend, 1);
}

// Smaller blocks fetch the weights more often, and larger ones overflow the cache. Tries doubling
// the number of register tiles in a block, and keeps the quickest. Less than one may be, if that
// gives more threads work.
std::optional<WinogradSchedule> schedule_winograd(const ConvProblem& problem,
                                                  const WinogradScheme& scheme, WeightUse use,
                                                  int threads) {
  const WinogradShape shape(problem, scheme);
  const double step_bytes = real(shape.points * sizeof(float)) * real(shape.step_tiles) *
                            real(shape.depth + shape.panel_width);
  const double patch_bytes =
      real(shape.outer_points * shape.panel_width * float_bytes) * real(scheme.back().inputs_of(1));
  if (step_bytes + 2 * patch_bytes > most_block_bytes) {
    return std::nullopt;
  }

  const TransformCosts transforms(problem, scheme, shape);
  const int64_t most_steps = std::min(
      shape.steps, static_cast<int64_t>((most_block_bytes - 2 * patch_bytes) / step_bytes));
  const int64_t register_tiles = kernels::table<WinogradKernels>(problem.isa).register_tiles;

  double lowest = 0;
  int64_t best_steps = 0;
  for (int64_t quarters = threads > 1 ? 1 : 4;; quarters *= 2) {
    const int64_t tiles = divide_up(register_tiles * quarters, 4);
    const int64_t limit = std::clamp<int64_t>(tiles / shape.step_tiles, 1, most_steps);
    const int64_t steps = even_piece(shape.steps, limit);
    const int64_t blocks = divide_up(shape.steps, steps) * problem.groups;

    // A thread transforms the input of each block in which it has a task.
    const int64_t tasks = divide_up(blocks * shape.panels, threads);
    const int64_t opened = divide_up(tasks, shape.panels);
    const double all_panels =
        multiply_cycles(problem, shape, use, steps * shape.step_tiles, blocks / problem.groups) +
        real(steps) * transforms.output;
    const double cycles = real(opened * steps) * transforms.input +
                          (real(tasks) + (threads > 1 ? 0.5 : 0)) / real(shape.panels) * all_panels;
    if (best_steps == 0 || cycles < lowest) {
      lowest = cycles;
      best_steps = steps;
    }
    if (limit == most_steps || cycles > 1.1 * lowest) {
      return WinogradSchedule{scheme, best_steps, lowest};
    }
  }
}

std::optional<WinogradSchedule> choose_winograd(const ConvProblem& problem, WeightUse use) {
  std::optional<WinogradSchedule> best;
  for_each_winograd_scheme(problem, [&](const WinogradScheme& scheme) {
    if (use == WeightUse::varied && !is_common(scheme) &&
        real(problem.groups * float_bytes) * weight_count(problem, {problem, scheme}) >
            ConvWeights::bulky_bytes) {
      return;
    }

    std::optional<WinogradSchedule> schedule = schedule_winograd(problem, scheme, use, 1);
    if (schedule && use == WeightUse::single) {
      schedule->cycles += real(problem.groups) * weight_count(problem, {problem, scheme}) *
                          cycles_per_packed_weight;
    }
    if (schedule && (!best || schedule->cycles < best->cycles)) {
      best = schedule;
    }
  });

  if (best) {
    if (use == WeightUse::single) {
      best->cycles += real(problem.groups * problem.filters) *
                      real(problem.channels * problem.taps()) * cycles_per_profiled_weight;
    }
    best->cycles = (best->cycles + streaming_cycles(problem)) * caution;
  }
  return best;
}

}  // namespace stridewise
