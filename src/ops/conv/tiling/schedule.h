// Cuts a convolution into tasks and runs them, for every algorithm and element type.
//
// A task computes whole sums, in an order that its algorithm fixes. So the cut may depend on the
// thread count, and changes no result.

#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "runtime/function_ref.h"

namespace stridewise {

/// What the tasks divide among them.
struct TaskSpace {
  /// The output's pixels and channels.
  static TaskSpace of(const ConvProblem& problem);

  Dims pixels;
  int64_t groups = 1;
  int64_t filters = 1;  ///< In each group.

  /// Neighbouring tasks go to one thread. With this they share their filters, and otherwise their
  /// block.
  bool blocks_first = false;
};

/// A block of pixels, and either whole groups or some filters of one.
struct TaskSize {
  Dims extents;
  int64_t groups;
  int64_t filters;
};

struct ConvTask {
  int64_t index;
  Block block;
  int64_t first_group;
  int64_t groups;
  int64_t first_filter;  ///< Within each group.
  int64_t filters;
};

/// Tasks that cover the output, none of them larger than one size.
class TaskGrid {
 public:
  /// Only those at the ends are smaller.
  TaskGrid(const TaskSpace& space, const TaskSize& size) : TaskGrid(space, size, size.extents) {}

  /// Their blocks are as even as `granules` allow.
  TaskGrid(const TaskSpace& space, const TaskSize& size, const Dims& granules);

  /// With a few more blocks, if that gives each thread equally many.
  TaskGrid shared_among(int threads) const;

  const TaskSpace& space() const { return space_; }
  const TaskSize& size() const { return size_; }
  int64_t blocks() const { return blocks_.size(); }
  int64_t count() const { return blocks() * parts_; }

  /// How many of so many threads have a task.
  int workers(int threads) const { return static_cast<int>(std::min<int64_t>(threads, count())); }

  void run(int threads, FunctionRef<void(const ConvTask&, int worker)> compute) const;

  ConvTask task(int64_t index) const;

 private:
  TaskSpace space_;
  TaskSize size_;
  BlockGrid blocks_;
  int64_t parts_;  // Of all groups' filters.
};

struct TaskCost {
  TaskCost operator+(const TaskCost& other) const {
    return {cycles + other.cycles, cached_bytes + other.cached_bytes};
  }

  double cycles = 0;
  double cached_bytes = 0;  ///< What the task keeps coming back to.
};

/// The sizes of task that an algorithm can take.
struct TaskRules {
  /// Each size is a multiple of this, or else all that there is.
  TaskSize granule;

  /// In a block. The default keeps tables of offsets small.
  int64_t most_pixels = 4096;

  /// What the pieces of a row should be a multiple of, if rows are cut.
  int64_t row_piece = 1;

  bool joins_groups = true;
};

/// Within a network, gives each thread the rows that it had in the layer before, unless the weights
/// far outweigh the tensors. Every thread then reads all the weights, but those can be prefetched,
/// and lines that another core has just written come slowly.
void keep_rows_with_threads(const ConvProblem& problem, int threads, TaskSpace& space,
                            TaskRules& rules);

/// How much a task may keep coming back to.
struct CacheBudget {
  int64_t bytes;

  /// Whether the estimates include their own misses. If not, a task that needs more is taken to
  /// slow down in proportion.
  bool is_in_estimates = false;
};

struct Schedule {
  TaskGrid tasks;
  double cycles;  ///< Until the last thread finishes.
};

// Both choices go through the same sizes, from the largest block down, and for each block from all
// the filters down.

/// The size that is quickest on so many threads.
Schedule quickest_tasks(const TaskSpace& space, const TaskRules& rules, const CacheBudget& cache,
                        int threads, FunctionRef<TaskCost(const TaskSize&)> estimate);

/// The first size that `fits`, or else the smallest. It suits work that has no weights or gathered
/// input worth sharing, and does not depend on the thread count.
TaskGrid largest_tasks(const TaskSpace& space, const TaskRules& rules,
                       FunctionRef<bool(const TaskSize&)> fits);

}  // namespace stridewise
