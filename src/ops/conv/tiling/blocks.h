// Cuts a convolution's output pixels into blocks: one granule on the outer axes, part of one axis,
// and all of the inner ones. With outer granules of 1, a shorter block is a prefix of a full one,
// so one table of offsets serves them all.

#pragma once

#include <cstdint>
#include <numeric>

#include "core/arithmetic.h"
#include "ops/conv/problem.h"
#include "ops/even_cut.h"
#include "ops/floats.h"
#include "ops/gemm/offsets.h"
#include "runtime/memory.h"

namespace stridewise {

/// What a kernel's vectors run along, and therefore what it needs to find contiguous.
enum class Lanes : uint8_t { filters, pixels, channels };

/// How many of a block's axes tell its lines apart. A line is a row if lanes are pixels.
inline int line_rank(const Dims& extents, Lanes lanes) {
  return extents.size() - (lanes == Lanes::pixels ? 1 : 0);
}

/// Per pixel axis, the first output and how many there are.
struct Block {
  Dims start;
  Dims count;
};

inline int64_t block_count(const Dims& outputs, const Dims& extents) {
  int64_t blocks = 1;
  for (int axis = 0; axis < outputs.size(); ++axis) {
    blocks *= divide_up(outputs[axis], extents[axis]);
  }
  return blocks;
}

class BlockGrid {
 public:
  /// Blocks of `extents`, but for those at the ends.
  BlockGrid(const Dims& outputs, const Dims& extents) : BlockGrid(outputs, extents, extents) {}

  /// As many blocks, as even as `granules` allow.
  BlockGrid(const Dims& outputs, const Dims& extents, const Dims& granules);

  int64_t size() const { return size_; }
  Block operator[](int64_t index) const;

  /// Cuts one axis a little finer, so that `copies` of the grid give each thread as many blocks.
  void share_among(int threads, int64_t copies, int axis);

 private:
  PerAxis<EvenCut> cuts_;
  int64_t size_;
};

/// The extents of blocks of about `pixels` at most. Each is a multiple of its granule, even where
/// that passes the end.
Dims fitting_extents(const Dims& outputs, int64_t pixels, const Dims& granules);

/// Granules of single pixels, but for `row` along the last axis.
Dims row_granules(const ConvProblem& problem, int64_t row = 1);

inline int64_t offset_of(const Dims& index, const Dims& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

/// For a block's sums in scratch, as `[pixel axes..., filter]`. Along the lanes they are
/// contiguous.
Dims scratch_strides(const Dims& extents, int64_t filters, Lanes lanes);

/// Strides that count elements of `dtype`, as the integer kernels take them.
Dims in_bytes(Dims strides, DType dtype);

}  // namespace stridewise
