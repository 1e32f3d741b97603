#include "ops/conv/tiling/schedule.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/shape.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// Threads never run quite evenly, and the last task is what the others wait for.
constexpr double lag_in_tasks = 0.15;
constexpr int64_t plenty_of_tasks_per_thread = 16;

// Halves `count`, in whole granules, and returns whether it could.
bool halve(int64_t& count, int64_t granule) {
  const int64_t before = count;
  count = std::min(count, round_up(divide_up(count, 2), granule));
  return count < before;
}

int64_t padded_pixels(const TaskSpace& space, const Dims& granules) {
  int64_t pixels = 1;
  for (int axis = 0; axis < granules.size(); ++axis) {
    pixels *= round_up(space.pixels[axis], granules[axis]);
  }
  return pixels;
}

Dims block_extents(const TaskSpace& space, const TaskRules& rules, int64_t pixels) {
  Dims granules = rules.granule.extents;
  if (pixels > rules.row_piece && pixels < space.pixels.back()) {
    granules.back() = std::max(granules.back(), rules.row_piece);
  }
  return fitting_extents(space.pixels, pixels, granules);
}

Dims block_granules(const TaskRules& rules, const Dims& extents) {
  Dims granules = rules.granule.extents;
  if (extents.back() % rules.row_piece == 0) {
    granules.back() = std::max(granules.back(), rules.row_piece);
  }
  return granules;
}

int64_t part_count(const TaskSpace& space, const TaskSize& size) {
  return divide_up(space.groups, size.groups) * divide_up(space.filters, size.filters);
}

enum class Next : uint8_t { fewer_filters, smaller_block, stop };

template <class Visit>
void for_each_task_size(const TaskSpace& space, const TaskRules& rules, const Visit& visit) {
  STRIDEWISE_DCHECK(rules.most_pixels > 0);
  Dims previous;
  for (int64_t limit = std::min(padded_pixels(space, rules.granule.extents), rules.most_pixels);
       limit > 0; limit = limit * 2 / 3) {
    TaskSize size = {block_extents(space, rules, limit), rules.joins_groups ? space.groups : 1,
                     space.filters};
    if (std::exchange(previous, size.extents) == size.extents) {
      continue;
    }

    Next next = visit(size);
    while (next == Next::fewer_filters && (halve(size.groups, rules.granule.groups) ||
                                           halve(size.filters, rules.granule.filters))) {
      next = visit(size);
    }
    if (next == Next::stop) {
      return;
    }
  }
}

}  // namespace

TaskSpace TaskSpace::of(const ConvProblem& problem) {
  Dims pixels;
  for (const PixelAxis& axis : problem.axes) {
    pixels.push_back(axis.outputs);
  }

  // A thread should keep the weights if those outweigh the input. Groups that lie in separate
  // planes share nothing, and are best taken one at a time.
  return {pixels, problem.groups, problem.filters,
          problem.filters * problem.taps() > problem.pixels() ||
              (problem.groups > 1 && !problem.has_interleaved_input())};
}

TaskGrid::TaskGrid(const TaskSpace& space, const TaskSize& size, const Dims& granules)
    : space_(space),
      size_(size),
      blocks_(space.pixels, size.extents, granules),
      parts_(part_count(space, size)) {
  STRIDEWISE_DCHECK(size.groups == 1 || size.filters == space.filters);
}

TaskGrid TaskGrid::shared_among(int threads) const {
  TaskGrid shared = *this;
  int axis = space_.pixels.size() - 1;
  while (axis > 0 && size_.extents[axis] >= space_.pixels[axis]) {
    --axis;
  }
  shared.blocks_.share_among(threads, parts_, axis);
  return shared;
}

void TaskGrid::run(int threads, FunctionRef<void(const ConvTask&, int worker)> compute) const {
  parallel_for(count(), threads, [&](int64_t index, int worker) { compute(task(index), worker); });
}

ConvTask TaskGrid::task(int64_t index) const {
  const int64_t blocks = blocks_.size();
  const int64_t part = space_.blocks_first ? index / blocks : index % parts_;
  const int64_t parts_per_group = divide_up(space_.filters, size_.filters);
  const int64_t first_group = part / parts_per_group * size_.groups;
  const int64_t first_filter = part % parts_per_group * size_.filters;
  return {.index = index,
          .block = blocks_[space_.blocks_first ? index % blocks : index / parts_],
          .first_group = first_group,
          .groups = std::min(size_.groups, space_.groups - first_group),
          .first_filter = first_filter,
          .filters = std::min(size_.filters, space_.filters - first_filter)};
}

void keep_rows_with_threads(const ConvProblem& problem, int threads, TaskSpace& space,
                            TaskRules& rules) {
  // Fewer pixels would wait for their weights.
  constexpr int64_t least_thread_pixels = 24;
  constexpr double most_weights_per_element = 10;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const int64_t pixels = problem.pixels();
  const double weights = real(problem.channels) * real(problem.filters * problem.taps());
  const double elements = real(pixels) * real(problem.channels + problem.filters);
  if (problem.is_in_network && problem.has_interleaved_input() && threads > 1 &&
      pixels >= least_thread_pixels * threads && weights < most_weights_per_element * elements) {
    const int64_t rows = space.pixels[0];
    space.blocks_first = false;
    rules.most_pixels = std::min(rules.most_pixels, divide_up(rows, threads) * (pixels / rows));
  }
}

// Smaller blocks fetch the weights more often, and fewer filters gather the input more often. Tries
// shrinking each, until a task fits the cache and there are plenty for every thread.
Schedule quickest_tasks(const TaskSpace& space, const TaskRules& rules, const CacheBudget& cache,
                        int threads, FunctionRef<TaskCost(const TaskSize&)> estimate) {
  const double outputs = static_cast<double>(padded_pixels(space, rules.granule.extents)) *
                         static_cast<double>(space.groups * space.filters);

  std::optional<TaskSize> best;
  double best_cycles = 0;
  for_each_task_size(space, rules, [&](const TaskSize& size) {
    const int64_t count = block_count(space.pixels, size.extents) * part_count(space, size);
    const TaskCost cost = estimate(size);

    // Not every task has the full size.
    const double fullness =
        outputs / static_cast<double>(count) /
        static_cast<double>(element_count(size.extents) * size.groups * size.filters);
    const double rounds = 1 + static_cast<double>(divide_up(count, threads) - 1) * fullness +
                          (threads > 1 ? lag_in_tasks : 0);
    const double overflow = std::max(cost.cached_bytes / static_cast<double>(cache.bytes), 1.0);
    const double cycles = rounds * cost.cycles * (cache.is_in_estimates ? 1 : overflow);
    if (!best || cycles < best_cycles) {
      best = size;
      best_cycles = cycles;
    }

    // Smaller tasks only add work, so they gain nothing once a perfect share of this would lose.
    const double shared_cycles = static_cast<double>(count) * fullness * cost.cycles / threads;
    const bool may_gain = shared_cycles < best_cycles || (cache.is_in_estimates && overflow > 1);
    if (may_gain &&
        (overflow > 1 || (threads > 1 && count < plenty_of_tasks_per_thread * threads))) {
      return Next::fewer_filters;
    }
    const bool is_uncut =
        size.filters == space.filters && (size.groups == space.groups || !rules.joins_groups);
    return is_uncut && overflow == 1 ? Next::stop : Next::smaller_block;
  });
  const TaskGrid tasks(space, *best, block_granules(rules, best->extents));
  return {tasks.blocks() > threads ? tasks.shared_among(threads) : tasks, best_cycles};
}

TaskGrid largest_tasks(const TaskSpace& space, const TaskRules& rules,
                       FunctionRef<bool(const TaskSize&)> fits) {
  TaskSize last = {};
  for_each_task_size(space, rules, [&](const TaskSize& size) {
    last = size;
    return fits(size) ? Next::stop : Next::fewer_filters;
  });
  return {space, last, block_granules(rules, last.extents)};
}

}  // namespace stridewise
