#include "ops/conv/tiling/integer_schedule.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"

namespace stridewise {
namespace {

// What a task keeps coming back to should leave room in the second-level cache for its weights.
constexpr double cache_bytes = 512 << 10;

// Keeps the tables of offsets small.
constexpr int64_t most_block_tiles = 4096;

// Halves `count`, in whole granules, and returns whether it could.
bool halve(int64_t& count, int64_t granule) {
  const int64_t before = count;
  count = std::min(count, round_up(divide_up(count, 2), granule));
  return count < before;
}

}  // namespace

double cycles_per_moved_byte(bool transposes, double run, double other_run) {
  if (!transposes || other_run == 1) {
    return 0.03 + 1.5 / run;
  }

  // The copy kernels transpose tiles of 16 bytes a side, or pixels of three.
  const double shorter = std::min(run, other_run);
  return shorter >= 16 ? 0.2 : shorter == 3 && std::max(run, other_run) >= 16 ? 0.3 : 1.2;
}

// Smaller blocks fetch the weights more often, and fewer filters gather the input more often.
IntegerSchedule::IntegerSchedule(const ConvProblem& problem, const IntegerCut& granules,
                                 int threads,
                                 FunctionRef<IntegerTaskCost(const IntegerCut&)> estimate)
    : groups_(problem.groups),
      filters_(problem.filters),
      blocks_first_(problem.filters * problem.taps() > problem.pixels() ||
                    (problem.groups > 1 && !problem.has_interleaved_input())),
      tile_(granules.extents) {
  ConvProblem tiled = problem;
  for (int axis = 0; axis < tile_.size(); ++axis) {
    outputs_.push_back(problem.axes[axis].outputs);
    tiled.axes[axis].outputs = divide_up(outputs_[axis], tile_[axis]);
  }
  const int64_t work = tiled.pixels() * groups_ * filters_;

  bool could_shrink = true;
  for (int64_t limit = std::min(tiled.pixels(), most_block_tiles); limit > 0 && could_shrink;
       limit = limit * 2 / 3) {
    const BlockGrid grid(tiled, limit, 1);
    IntegerCut cut = {grid.extents(), groups_, filters_};
    for (int axis = 0; axis < tile_.size(); ++axis) {
      cut.extents[axis] *= tile_[axis];
    }

    do {
      const IntegerTaskCost task = estimate(cut);
      const int64_t parts = divide_up(groups_, cut.groups) * divide_up(filters_, cut.filters);
      const int64_t tasks = grid.size() * parts;

      // Tasks at the ends are smaller. Threads never run quite evenly, and the last task is what
      // the others wait for.
      const double fullness =
          static_cast<double>(work) / static_cast<double>(tasks) /
          static_cast<double>(element_count(grid.extents()) * cut.groups * cut.filters);
      const double rounds = 1 + static_cast<double>(divide_up(tasks, threads) - 1) * fullness +
                            (threads > 1 ? 0.1 : 0);
      const double overflow = std::max(task.cached_bytes / cache_bytes, 1.0);
      const double cycles = rounds * task.cycles * overflow;
      if (tasks_ == 0 || cycles < cycles_) {
        grid_ = grid;
        cut_ = cut;
        tasks_ = tasks;
        cycles_ = cycles;
      }

      if (overflow == 1 && (threads == 1 || tasks >= 16 * threads)) {
        could_shrink = parts > 1;
        break;
      }
    } while (halve(cut.groups, granules.groups) || halve(cut.filters, granules.filters));
  }
}

IntegerShare IntegerSchedule::operator[](int64_t task) const {
  const int64_t blocks = grid_->size();
  const int64_t parts = tasks_ / blocks;
  const int64_t part = blocks_first_ ? task / blocks : task % parts;

  Block block = (*grid_)[blocks_first_ ? task % blocks : task / parts];
  for (int axis = 0; axis < tile_.size(); ++axis) {
    block.start[axis] *= tile_[axis];
    block.count[axis] =
        std::min(block.count[axis] * tile_[axis], outputs_[axis] - block.start[axis]);
  }

  const int64_t parts_per_group = divide_up(filters_, cut_.filters);
  const int64_t first_group = part / parts_per_group * cut_.groups;
  const int64_t first_filter = part % parts_per_group * cut_.filters;
  return {.block = block,
          .first_group = first_group,
          .groups = std::min(cut_.groups, groups_ - first_group),
          .first_filter = first_filter,
          .filters = std::min(cut_.filters, filters_ - first_filter)};
}

}  // namespace stridewise
