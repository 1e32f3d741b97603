#include "ops/conv/tiling/schedule.h"

#include <algorithm>
#include <optional>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/shape.h"

namespace stridewise {
namespace {

// Keeps the tables of offsets small.
constexpr int64_t most_block_pixels = 4096;

// Threads never run quite evenly, and the last task is what the others wait for.
constexpr double lag_in_tasks = 0.15;
constexpr int64_t plenty_of_tasks_per_thread = 16;

// Halves `count`, in whole granules, and returns whether it could.
bool halve(int64_t& count, int64_t granule) {
  const int64_t before = count;
  count = std::min(count, round_up(divide_up(count, 2), granule));
  return count < before;
}

int64_t padded_pixels(const ConvProblem& problem, const Dims& granules) {
  int64_t pixels = 1;
  for (int axis = 0; axis < granules.size(); ++axis) {
    pixels *= round_up(problem.axes[axis].outputs, granules[axis]);
  }
  return pixels;
}

Dims block_extents(const ConvProblem& problem, const TaskRules& rules, int64_t pixels) {
  Dims granules = rules.granule.extents;
  if (pixels > rules.row_piece && pixels < problem.axes.back().outputs) {
    granules.back() = std::max(granules.back(), rules.row_piece);
  }
  return BlockGrid::fitting(problem, pixels, granules).extents();
}

}  // namespace

TaskGrid::TaskGrid(const ConvProblem& problem, const TaskSize& size, bool blocks_first)
    : size_(size),
      blocks_(problem, size.extents),
      groups_(problem.groups),
      filters_(problem.filters),
      parts_(divide_up(groups_, size.groups) * divide_up(filters_, size.filters)),
      blocks_first_(blocks_first) {
  STRIDEWISE_DCHECK(size.groups == 1 || size.filters == problem.filters);
}

ConvTask TaskGrid::operator[](int64_t index) const {
  STRIDEWISE_DCHECK(index >= 0 && index < count());
  const int64_t blocks = blocks_.size();
  const int64_t part = blocks_first_ ? index / blocks : index % parts_;
  const int64_t parts_per_group = divide_up(filters_, size_.filters);
  const int64_t first_group = part / parts_per_group * size_.groups;
  const int64_t first_filter = part % parts_per_group * size_.filters;
  return {.block = blocks_[blocks_first_ ? index % blocks : index / parts_],
          .first_group = first_group,
          .groups = std::min(size_.groups, groups_ - first_group),
          .first_filter = first_filter,
          .filters = std::min(size_.filters, filters_ - first_filter)};
}

// Smaller blocks fetch the weights more often, and fewer filters gather the input more often. Tries
// shrinking each, until a task fits the cache and there are plenty for every thread.
Schedule schedule_tasks(const ConvProblem& problem, const TaskRules& rules, int threads,
                        FunctionRef<TaskCost(const TaskSize&)> estimate) {
  // A thread should keep the weights if those outweigh the input. Groups that lie in separate
  // planes share nothing, and are best taken one at a time.
  const bool blocks_first = problem.filters * problem.taps() > problem.pixels() ||
                            (problem.groups > 1 && !problem.has_interleaved_input());
  const int64_t pixels = padded_pixels(problem, rules.granule.extents);
  const double outputs =
      static_cast<double>(pixels) * static_cast<double>(problem.groups * problem.filters);
  const int64_t most_groups = rules.joins_groups ? problem.groups : 1;

  std::optional<Schedule> best;
  for (int64_t limit = std::min(pixels, most_block_pixels); limit > 0; limit = limit * 2 / 3) {
    TaskSize size = {block_extents(problem, rules, limit), most_groups, problem.filters};
    do {
      const TaskGrid tasks(problem, size, blocks_first);
      const TaskCost cost = estimate(size);

      // Tasks at the ends are smaller.
      const double fullness =
          outputs / static_cast<double>(tasks.count()) /
          static_cast<double>(element_count(size.extents) * size.groups * size.filters);
      const double rounds = 1 +
                            static_cast<double>(divide_up(tasks.count(), threads) - 1) * fullness +
                            (threads > 1 ? lag_in_tasks : 0);
      const double overflow =
          std::max(cost.cached_bytes / static_cast<double>(rules.resident_bytes), 1.0);
      if (const double cycles = rounds * cost.cycles * overflow; !best || cycles < best->cycles) {
        best = {tasks, cycles};
      }

      if (overflow == 1 &&
          (threads == 1 || tasks.count() >= plenty_of_tasks_per_thread * threads)) {
        if (size.groups == most_groups && size.filters == problem.filters) {
          return *best;
        }
        break;
      }
    } while (halve(size.groups, rules.granule.groups) ||
             halve(size.filters, rules.granule.filters));
  }
  return *best;
}

}  // namespace stridewise
