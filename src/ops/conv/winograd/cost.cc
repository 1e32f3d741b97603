#include "ops/conv/winograd/cost.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "kernels/winograd/float.h"
#include "ops/conv/winograd/guard.h"

namespace stridewise {
namespace {

using kernels::WinogradKernels;

constexpr double most_block_bytes = 4 << 20;

// Transforms vary far more between processors than products do, and they round more. A close call
// therefore goes to a direct algorithm.
constexpr double caution = 1.17;

double real(int64_t count) {
  return static_cast<double>(count);
}

// What one step of tiles costs to transform, in cycles.
struct TransformCosts {
  TransformCosts(const ConvProblem& problem, const WinogradScheme& scheme,
                 const WinogradShape& shape) {
    const Rates& rates = problem.machine.rates;
    const double copied_vector = rates.vector_store + rates.multiply_add;
    const double box = 2.5 * rates.kernel_call;  // A patch has fewer borders than a block.

    const WinogradAxis& last = scheme.back();
    const double at_points = real(shape.points * shape.step_tiles);
    const double gathered =
        real(shape.outer_points * last.inputs_of(shape.patch_steps)) / real(shape.patch_steps);

    // A line of six points takes two operations for each, and a longer one more.
    const auto per_vector = [&](const WinogradAxis& axis) {
      return 2 * rates.vector_operation * std::max(1.0, axis.points() / 6.0);
    };
    double input_lines = at_points * (per_vector(last) + rates.vector_store);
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
            ? real(shape.depth) * rates.scattered_element
            : std::max(slabs, segments) *
                  (interleaved ? copied_vector : rates.transposed_vector * real(step));

    // The guard tallies each vector of a pixel, and then reduces the tally's lanes to one number.
    const double guard = (3 * slabs + 8) * rates.vector_operation;
    const double clearing = shape.depth % shape.lanes != 0 ? rates.vector_store : 0;
    input = slabs * input_lines + gathered * (moves + guard + clearing) +
            std::max(slabs / 2, segments) * box / real(shape.patch_steps);

    // Stores to many planes wait for their lines. Filters that do not fill a vector pass through
    // scratch, and go on to planes one by one.
    const bool planar_output = problem.channel_strides.output != 1;
    const double stored_vector =
        planar_output
            ? rates.transposed_vector + real(shape.lanes * float_bytes) * rates.fetched_byte
            : copied_vector;
    const int64_t ragged = problem.filters % shape.lanes;
    const double stored_ragged = planar_output ? real(ragged) * rates.scattered_element
                                 : ragged > 0  ? copied_vector
                                               : 0;
    output = outputs * stored_ragged +
             real(divide_up(problem.filters, shape.lanes)) *
                 (output_lines + outputs * stored_vector + box / 2 / real(shape.patch_steps));
  }

  double input;
  double output;
};

double weight_count(const ConvProblem& problem, const WinogradShape& shape) {
  return real(shape.packed_weights) * real(round_up(problem.filters, shape.lanes));
}

// For one tile and one filter. Skipped segments count as a saving only where measurements bear it
// out. After a ReLU the direct layer is often quicker than its estimate, and a long kernel loses
// more by a further segment than it saves.
double counted_products(const ConvProblem& problem, const WinogradShape& shape) {
  const bool saves = problem.axes.back().axis.stride > 1 && !problem.is_rectified;
  return saves ? real(shape.products) : real(shape.points) * real(shape.depth);
}

// Two schemes that serve inputs of every size tolerably.
bool is_common(const WinogradScheme& scheme) {
  const auto has_only = [&](int points) {
    return std::all_of(scheme.begin(), scheme.end(), [&](const WinogradAxis& axis) {
      return !axis.keeps_taps && axis.points() == (axis.has_window() ? points : 1);
    });
  };
  return has_only(4) || has_only(6);
}

// A layer that meets many sizes keeps the weights of every scheme that any of them chooses. So an
// uncommon scheme must have one window, which leaves it few rivals, and small weights. Huge ones
// are for images that reuse them enough to gain much.
bool repays_its_memory(const ConvProblem& problem, const WinogradScheme& scheme) {
  constexpr double most_bytes_for_any = 192 << 10;
  constexpr int64_t fewest_pixels_for_huge = 128;
  if (std::ranges::count_if(scheme, &WinogradAxis::has_window) > 1 && !is_common(scheme)) {
    return false;
  }
  const double bytes =
      real(problem.groups * float_bytes) * weight_count(problem, {problem, scheme});
  const bool is_huge = bytes > 3 * real(problem.machine.caches.shared);
  return bytes <= most_bytes_for_any ||
         (is_common(scheme) && (!is_huge || problem.pixels() >= fewest_pixels_for_huge));
}

// The products of one group over one block, if nothing had to be fetched.
double arithmetic_cycles(const ConvProblem& problem, const WinogradShape& shape, int64_t tiles) {
  const Rates& rates = problem.machine.rates;
  const bool evaluates = shape.evaluated_points > 0;
  const int64_t rounds =
      divide_up(tiles, kernels::table<WinogradKernels>(problem.machine.isa).register_tiles);
  const int64_t passes =
      divide_up(shape.depth, evaluates ? WinogradKernels::longest_sum_of_kept_taps
                                       : WinogradKernels::longest_sum);

  // Fewer than five rows of sums cannot hide the latency of an FMA. Evaluating kept taps is like
  // two more rows in each register tile.
  const int64_t rows = std::max<int64_t>(tiles + (evaluates ? 2 * rounds : 0), 5);
  const double vectors =
      counted_products(problem, shape) * real(divide_up(problem.filters, shape.lanes));
  return vectors * real(rows) * rates.multiply_add +
         real(shape.points * shape.panels * rounds * passes) * rates.kernel_call / 3;
}

// Fetching one byte of the weights for a block, which itself takes `block_bytes`.
double usual_byte_cycles(const ConvProblem& problem, double group_bytes, double block_bytes) {
  const Rates& rates = problem.machine.rates;
  const double second_level = real(problem.machine.caches.second);
  const double shared = real(problem.machine.caches.shared);
  const double all_bytes = group_bytes * real(problem.groups);
  if (group_bytes + block_bytes < 0.75 * second_level) {
    return 0;
  }

  // Weights hardly larger than the second level mostly stay there, however slow the third is.
  if (all_bytes < 1.5 * second_level) {
    return std::min(rates.fetched_byte, rates.shared_cache_byte);
  }
  return all_bytes < shared        ? rates.shared_cache_byte
         : all_bytes <= 3 * shared ? rates.memory_byte
                                   : rates.contended_memory_byte;
}

// Fetching one group's weights for one of its `blocks`. After other layers have had their turn, the
// first block finds nothing in cache.
double weight_cycles(const ConvProblem& problem, const WinogradShape& shape, WeightUse use,
                     double block_bytes, int64_t blocks) {
  const double bytes = weight_count(problem, shape) * sizeof(float);
  const double cold = is_in_network(use) ? problem.machine.rates.contended_memory_byte : 0;
  return bytes * std::max(usual_byte_cycles(problem, bytes, block_bytes), cold / real(blocks));
}

// All the panels of one group over one of its `blocks`.
double multiply_cycles(const ConvProblem& problem, const WinogradShape& shape, WeightUse use,
                       int64_t tiles, int64_t blocks) {
  const double arithmetic = arithmetic_cycles(problem, shape, tiles);
  const double input_bytes = real(shape.points * tiles * sizeof(float)) * real(shape.depth);
  const double sum_bytes = real(shape.points * tiles * shape.panel_width * sizeof(float));
  const double overflow =
      std::clamp((input_bytes + sum_bytes) / real(problem.machine.caches.second) * 2 - 1, 0.0, 1.0);

  const double fetching =
      weight_cycles(problem, shape, use, input_bytes + sum_bytes, blocks) +
      overflow * (input_bytes * real(shape.panels + 1) + 2 * sum_bytes * real(shape.panels)) *
          problem.machine.rates.shared_cache_byte;
  return overlapped_cycles(arithmetic, fetching);
}

// The transforms have too little arithmetic to hide tensors that come from main memory. The further
// input that a stride brings is gathered one segment at a time, and waits even for the shared
// cache.
double streaming_cycles(const ConvProblem& problem) {
  const Machine& machine = problem.machine;
  const double channel_bytes = real(problem.pixels()) * real(problem.groups) * sizeof(float);
  double inputs_per_output = 1;
  for (const PixelAxis& source : problem.axes) {
    inputs_per_output *= real(std::min(source.axis.stride, source.axis.kernel));
  }

  const double bytes = channel_bytes * real(problem.channels + problem.filters);
  const double further_bytes = channel_bytes * real(problem.channels) * (inputs_per_output - 1);
  return std::max(bytes - real(machine.caches.shared), 0.0) * machine.rates.memory_byte +
         std::max(further_bytes - real(machine.caches.second), 0.0) *
             machine.rates.contended_memory_byte;
}

}  // namespace

std::optional<WinogradEstimate> estimate_winograd(const ConvProblem& problem,
                                                  const WinogradScheme& scheme, WeightUse use,
                                                  int threads, double budget) {
  const WinogradShape shape(problem, scheme);
  const double step_bytes = real(shape.points * sizeof(float)) * real(shape.step_tiles) *
                            real(shape.depth + shape.panel_width);
  const double patch_bytes =
      real(shape.outer_points * shape.panel_width * float_bytes) * real(scheme.back().inputs_of(1));
  if (step_bytes + 2 * patch_bytes > most_block_bytes) {
    return std::nullopt;
  }

  // Every part of the filters needs all of a block's transformed input, so parts serve only to give
  // more threads work.
  const TaskSpace space = {.pixels = {problem.groups, shape.steps}, .filters = problem.filters};
  const TaskRules rules = {
      .granule = {{1, 1}, 1, threads > 1 ? shape.panel_width : problem.filters},
      .most_pixels = std::min(
          shape.steps, static_cast<int64_t>((most_block_bytes - 2 * patch_bytes) / step_bytes))};
  const CacheBudget cache = {.bytes = problem.machine.caches.second / 4, .is_in_estimates = true};

  const TransformCosts transforms(problem, scheme, shape);
  const double step_products = counted_products(problem, shape) * real(shape.step_tiles) *
                               real(divide_up(problem.filters, shape.lanes));
  if (real(problem.groups * shape.steps) * (transforms.input + transforms.output +
                                            step_products * problem.machine.rates.multiply_add) >
      budget * threads) {
    return std::nullopt;
  }
  const auto estimate = [&](const TaskSize& size) -> TaskCost {
    const int64_t steps = size.extents.back();
    const int64_t blocks = divide_up(shape.steps, steps);
    const double all_panels =
        multiply_cycles(problem, shape, use, steps * shape.step_tiles, blocks) +
        real(steps) * transforms.output;

    // A thread transforms a block once for all the tasks that it has there.
    const int64_t parts = divide_up(problem.filters, size.filters);
    const int64_t thread_tasks = divide_up(problem.groups * blocks * parts, threads);
    const double openings = real(divide_up(thread_tasks, parts)) / real(thread_tasks);
    return {openings * real(steps) * transforms.input +
                all_panels * real(divide_up(size.filters, shape.panel_width)) / real(shape.panels),
            real(steps) * step_bytes};
  };
  return WinogradEstimate{quickest_tasks(space, rules, cache, threads, estimate), scheme};
}

// Each output takes at least one product for each channel, and passes through both transforms.
double least_winograd_cycles(const ConvProblem& problem) {
  const Rates& rates = problem.machine.rates;
  const int64_t lanes = kernels::table<WinogradKernels>(problem.machine.isa).lanes;
  return real(problem.pixels()) * real(problem.groups) * real(divide_up(problem.filters, lanes)) *
         (real(problem.channels) * rates.multiply_add + 2 * rates.vector_store);
}

std::optional<WinogradEstimate> choose_winograd(const ConvProblem& problem, WeightUse use) {
  const double per_packed_weight = packing_cycles(problem.machine, use);
  std::optional<WinogradEstimate> best;
  for_each_winograd_scheme(problem, [&](const WinogradScheme& scheme) {
    if ((use == WeightUse::varied && !repays_its_memory(problem, scheme)) ||
        (problem.is_rectified && WinogradGuard::refuses_rectified(problem, scheme))) {
      return;
    }

    const double packing =
        use == WeightUse::varied && is_common(scheme)
            ? 0
            : real(problem.groups) * weight_count(problem, {problem, scheme}) * per_packed_weight;
    const double budget = best ? best->cycles - packing : HUGE_VAL;
    if (auto estimate = estimate_winograd(problem, scheme, use, 1, budget);
        estimate && estimate->cycles < budget) {
      best = estimate;
      best->cycles += packing;
    }
  });

  if (best) {
    // Judging whether weights look learned takes twice what packing does.
    if (use == WeightUse::single) {
      best->cycles += real(problem.groups * problem.filters) *
                      real(problem.channels * problem.taps()) * 2 * per_packed_weight;
    }
    best->cycles = (best->cycles + streaming_cycles(problem)) * caution;
  }
  return best;
}

}  // namespace stridewise
