// Computes the tiles that the guard refused once more, as plain sums on the direct kernel.
//
// A tile has too few outputs to be worth fetching the weights for, so a task takes a *batch* of
// neighbouring tiles, and multiplies the refused ones as one block. Those that it cannot read where
// they lie, as at a border, are gathered side by side and make a second block.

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
  /// weights and makes some tables.
  void run(const bool* refused, const ConvOperands& operands, std::byte* scratch) const;

 private:
  static constexpr int64_t batch_pixels = 96;
  static constexpr int64_t most_batch_tiles = batch_pixels / 2;

  class Output;

  struct Tile {
    Block outputs;
    const std::byte* in_place;  // Where its input starts, unless it must be gathered.
  };

  // One block of a task.
  struct Share {
    std::span<const Tile> tiles;
    int64_t group;
    int64_t first_filter;
    int64_t filters;
    const WindowOffsets* in_place;  // Null if the tiles are gathered.
  };

  // One line of the kernel for each output of a share's tiles.
  struct Lines {
    int64_t count = 0;
    int64_t* inputs;
    int64_t* sums;
    int64_t* outputs;
  };

  // Null if the tile's windows cross a border.
  const std::byte* find_in_place(const std::byte* x, Block tile) const;

  void compute(const Share& share, const PackedWeights& weights, const ConvOperands& operands,
               std::byte* scratch) const;
  void list_lines(const Share& share, const std::byte* x, Lines& lines) const;

  ConvProblem problem_;
  const ConvWeights& source_weights_;
  WinogradScheme scheme_;
  WinogradShape shape_;
  Dims extents_;
  Dims spacing_;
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

  // A worker's scratch holds the steps that are not skipped, the three tables of lines, the sums,
  // the inputs, and what the store needs.
  int64_t tile_sum_floats_;
  int64_t tile_input_floats_;
  int64_t table_entries_;
  WorkerScratch workers_;

  mutable RecentCache<bool, PackedWeights> weights_{1};
  mutable RecentCache<bool, WindowOffsets> in_place_{1};
};

}  // namespace stridewise
