// The tasks of a weight gradient, and the way from their sums to `dw`.
//
// A *tile* is some filters by some channels, with all their taps. Weights are few and sums are
// long, so there are seldom enough tiles for the threads. The blocks of pixels are therefore dealt
// into *splits*, and a task adds up one tile over one split. The splits' sums are then added in
// order. The problem and the machine fix the splits, so the bits do not depend on the thread count.
//
// A 3x3 layer of 64 channels and filters is one tile. Over 8 images of 56x56 on two cores it has 8
// splits, of one image each.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/conv/backward/problem.h"
#include "ops/conv/tiling/schedule.h"
#include "runtime/function_ref.h"

namespace stridewise {

/// How an algorithm cuts up the weights, which it may count in its own way, and the pixels.
struct GradientCut {
  int64_t groups;
  int64_t channels;  ///< In each group, as are the filters.
  int64_t filters;
  int64_t tile_channels;
  int64_t tile_filters;
  int64_t blocks;
};

struct GradientTask {
  int64_t split;
  int64_t first_block;
  int64_t end_block;

  int64_t group;
  int64_t first_channel;  ///< Within the group, as is the filter.
  int64_t channels;
  int64_t first_filter;
  int64_t filters;

  bool sums_bias;
  std::byte* sums;  ///< Zeros, for the task to add to. A line has room for whole vectors.
  std::byte* scratch;
};

/// For each of all the groups' channels, whether its gradients are wanted. Empty stands for all.
using ChannelChoice = std::vector<bool>;

class GradientTiles {
 public:
  GradientTiles(const GradientProblem& problem, const GradientCut& cut, int threads);

  /// What it takes to add up the splits and deliver them.
  static double cycles(const GradientProblem& problem, const GradientCut& cut);

  int64_t splits() const { return splits_; }

  // Where a line starts among a task's sums, in elements.
  int64_t line_offset(int64_t channel, int64_t tap) const {
    return (channel * channel_lines_ + tap * tap_lines_) * pitch_;
  }
  int64_t bias_offset() const { return line_offset(cut_.tile_channels - 1, taps_ - 1) + pitch_; }

  /// Has `add` work each task, with `scratch_bytes` of its own, and writes the chosen channels.
  void run(const GradientOperands& operands, int64_t scratch_bytes,
           FunctionRef<void(const GradientTask&)> add, const ChannelChoice& chosen = {}) const;

 private:
  TaskGrid grid(int64_t splits) const;
  GradientTask task_of(const ConvTask& task, const GradientOperands& operands) const;
  void deliver(const GradientTask& tile, const GradientOperands& operands,
               const ChannelChoice& chosen) const;

  GradientCut cut_;
  DType dtype_;
  Isa isa_;
  int threads_;
  int64_t splits_;

  // Lines lie in the order of `dw`, so that delivering them is a plain transposition.
  int64_t taps_;
  int64_t channel_lines_;
  int64_t tap_lines_;
  int64_t pitch_;
};

}  // namespace stridewise
