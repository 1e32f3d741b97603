// Cuts the blocks of a 3x3 layer into tiles of one size, for the forms of Winograd that gather a
// whole block and then run a direct layer's kernel at each point.

#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.h"
#include "kernels/winograd/tile_row.h"
#include "ops/conv/problem.h"

namespace stridewise {

struct SquareTiles {
  static constexpr int64_t taps = 9;

  /// The last two axes have the window, and at most one comes before them.
  static bool suit(const ConvProblem& problem) {
    const auto has_window = [](const PixelAxis& source) {
      return source.axis.kernel == 3 && source.axis.stride == 1 && source.axis.dilation == 1;
    };
    const int rank = problem.axes.size();
    return (rank == 2 || rank == 3) && problem.taps() == taps &&
           has_window(problem.axes[rank - 2]) && has_window(problem.axes[rank - 1]);
  }

  /// What a block's extents must be multiples of.
  Dims granules(const ConvProblem& problem) const {
    return problem.axes.size() == 3 ? Dims{1, outputs, outputs} : Dims{outputs, outputs};
  }

  int64_t count(const Dims& block) const {
    const int rank = block.size();
    return images(block) * divide_up(block[rank - 2], outputs) *
           divide_up(block[rank - 1], outputs);
  }

  /// Calls `visit(tiles, offset, first_tile)` for each row of tiles in a block whose pixels have
  /// these strides. The caller has set the members of `tiles` that are not about pixels.
  template <class Visit>
  void for_each_row(const Dims& block, const Dims& strides, kernels::TileRow tiles,
                    const Visit& visit) const {
    const int rank = block.size();
    tiles.columns = block[rank - 1];
    tiles.row_stride = strides[rank - 2];
    tiles.column_stride = strides[rank - 1];

    int64_t first_tile = 0;
    for (int64_t image = 0; image < images(block); ++image) {
      for (int64_t row = 0; row < block[rank - 2]; row += outputs) {
        tiles.rows = std::min(outputs, block[rank - 2] - row);
        visit(tiles, image * strides[0] + row * tiles.row_stride, first_tile);
        first_tile += divide_up(tiles.columns, outputs);
      }
    }
  }

  static int64_t images(const Dims& block) { return block.size() == 3 ? block[0] : 1; }

  int64_t outputs;  ///< Along each side.
};

}  // namespace stridewise
