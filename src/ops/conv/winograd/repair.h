// Computes the tiles that the guard refused once more, as plain sums on the direct kernel.
//
// A tile has too few outputs to be worth fetching the weights for, so a task takes a *batch* of
// neighbouring tiles. It gathers the refused ones side by side, and multiplies them as one block.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/conv/direct/tiling.h"
#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/store.h"
#include "ops/conv/winograd/scheme.h"
#include "ops/gemm/multiply.h"
#include "runtime/recent_cache.h"
#include "runtime/worker_scratch.h"

namespace stridewise {

class WinogradRepair {
 public:
  WinogradRepair(const ConvProblem& problem, const ConvWeights& weights,
                 const WinogradScheme& scheme, int threads);

  int64_t scratch_bytes() const { return workers_.bytes(); }

  /// `refused` runs `[group][tile]`. Most layers never get here, so the first call packs the
  /// weights.
  void run(const bool* refused, const ConvOperands& operands, std::byte* scratch) const;

 private:
  static constexpr int64_t batch_pixels = 96;
  static constexpr int64_t most_batch_tiles = batch_pixels / 2;

  // What one task computes.
  struct Share {
    std::span<const Block> tiles;
    int64_t group;
    int64_t first_filter;
    int64_t filters;
  };

  // One line of the kernel for each output of a share's tiles.
  struct Lines {
    int64_t count = 0;
    int64_t* inputs;
    int64_t* sums;
  };

  void compute(const Share& share, const PackedWeights& weights, const ConvOperands& operands,
               std::byte* scratch) const;
  void list_lines(std::span<const Block> tiles, Lines& lines) const;

  ConvProblem problem_;
  const ConvWeights& source_weights_;
  WinogradScheme scheme_;
  WinogradShape shape_;
  Dims extents_;
  DirectTiling tiling_;
  InputGather gather_;
  WindowOffsets offsets_;
  OutputStore store_;
  int threads_;

  int64_t batch_tiles_;
  int64_t part_filters_;
  TaskGrid tasks_;  // Their blocks are `[group, tile]`.
  Dims sum_strides_;

  // Tiles are mostly refused for their zeros.
  FloatSkipping skipping_;

  // A worker's scratch holds the steps that are not skipped, the two tables of lines, the sums, the
  // inputs, and what the store needs.
  int64_t tile_sum_floats_;
  int64_t tile_input_floats_;
  int64_t table_entries_;
  WorkerScratch workers_;

  mutable RecentCache<bool, PackedWeights> weights_{1};
};

}  // namespace stridewise
