// How an integer convolution is cut into tasks. Its sums are exact, so no cut changes a result.

#pragma once

#include <cstdint>
#include <optional>

#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "runtime/function_ref.h"

namespace stridewise {

/// The size of a task: a block of pixels, and either whole groups or some filters of one.
struct IntegerCut {
  Dims extents;
  int64_t groups;
  int64_t filters;
};

/// What one task computes.
struct IntegerShare {
  Block block;
  int64_t first_group;
  int64_t groups;
  int64_t first_filter;  ///< Within each group.
  int64_t filters;
};

struct IntegerTaskCost {
  double cycles;
  double cached_bytes;  ///< What the task keeps coming back to.
};

/// What copying costs, if the destination is contiguous for `run` bytes. A transposition's source
/// is contiguous for `other_run`.
double cycles_per_moved_byte(bool transposes, double run, double other_run);

class IntegerSchedule {
 public:
  /// Finds the quickest cut whose sizes are multiples of those of `granules`. Its extents may pass
  /// the output's.
  IntegerSchedule(const ConvProblem& problem, const IntegerCut& granules, int threads,
                  FunctionRef<IntegerTaskCost(const IntegerCut&)> estimate);

  const IntegerCut& cut() const { return cut_; }
  int64_t tasks() const { return tasks_; }

  /// Until the last thread finishes.
  double cycles() const { return cycles_; }

  IntegerShare operator[](int64_t task) const;

 private:
  int64_t groups_;
  int64_t filters_;
  bool blocks_first_;  // Whether neighbouring tasks differ in their block or in their filters.

  Dims outputs_;
  Dims tile_;
  std::optional<BlockGrid> grid_;  // Counts tiles.
  IntegerCut cut_{};
  int64_t tasks_ = 0;
  double cycles_ = 0;
};

}  // namespace stridewise
