// Cuts a convolution into tasks, for every element type.
//
// A task computes whole sums, in an order that its algorithm fixes. So the cut may depend on the
// thread count, and changes no result.

#pragma once

#include <cstdint>

#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "runtime/function_ref.h"

namespace stridewise {

/// A block of pixels, and either whole groups or some filters of one.
struct TaskSize {
  Dims extents;
  int64_t groups;
  int64_t filters;
};

struct ConvTask {
  Block block;
  int64_t first_group;
  int64_t groups;
  int64_t first_filter;  ///< Within each group.
  int64_t filters;
};

/// Tasks of one size, but for those at the ends, that cover the output.
class TaskGrid {
 public:
  /// Neighbouring tasks go to one thread. They share their filters if `blocks_first`, and otherwise
  /// their block.
  TaskGrid(const ConvProblem& problem, const TaskSize& size, bool blocks_first);

  const TaskSize& size() const { return size_; }
  int64_t count() const { return blocks_.size() * parts_; }
  ConvTask operator[](int64_t index) const;

 private:
  TaskSize size_;
  BlockGrid blocks_;
  int64_t groups_;
  int64_t filters_;
  int64_t parts_;  // Of all groups' filters.
  bool blocks_first_;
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

  /// How much a task may keep coming back to before it slows down.
  int64_t resident_bytes;

  /// What the pieces of a row should be a multiple of, if rows are cut.
  int64_t row_piece = 1;

  bool joins_groups = true;
};

struct Schedule {
  TaskGrid tasks;
  double cycles;  ///< Until the last thread finishes.
};

/// Finds the size of task that is quickest on so many threads.
Schedule schedule_tasks(const ConvProblem& problem, const TaskRules& rules, int threads,
                        FunctionRef<TaskCost(const TaskSize&)> estimate);

}  // namespace stridewise
