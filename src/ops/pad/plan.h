// The pad engine, which is also the strided copy.
//
// The output is cut into tiles that fit the cache, and each tile into boxes: its middle
// and its borders. Every element is written once, and a tile's borders land in cache lines that its
// middle brings in anyway, so memory sees a single pass.

#pragma once

#include <cstdint>
#include <optional>

#include "kernels/copy/copy.h"
#include "ops/pad/geometry.h"
#include "ops/pad/window.h"
#include "ops/tensor_spec.h"

namespace stridewise {

class PadPlan {
 public:
  /// The arguments have passed `padded_shape`, which gave the shape of `out`. That is not empty,
  /// and `fill` is an element of its type.
  PadPlan(const TensorSpec& x, const TensorSpec& out, const Pads& pads, PadMode mode,
          const Scalar& fill);

  /// Views laid out as planned, which do not overlap.
  void run(const View& x, const MutableView& out) const;

  bool shuffles_rows() const { return shuffle_.has_value(); }
  bool transposes() const { return transposes_; }

 private:
  // Where the first elements lie. Offsets count the same units as strides.
  struct Operands {
    const std::byte* source;
    int64_t source_offset;
    std::byte* destination;
    int64_t destination_offset;
  };

  void plan_short_rows();
  int64_t pair_transposed_axes();
  void plan_tiles(int64_t least_extent);

  bool tiles_share_bytes(int64_t destination_offset) const;
  void write_tiles(int64_t first, int64_t last, const Operands& operands) const;
  void write_window(std::span<const Strip> strips, const Operands& operands) const;

  MergedPad pad_;
  bool is_packed_;
  int64_t unit_;  // The size of an element: in bytes, or 1 half-byte if it is packed.
  int64_t cell_;  // The size of what the axes step over: an element, or a shuffled row.
  uint64_t fill_;
  std::optional<kernels::RowShuffle> shuffle_;
  bool transposes_ = false;

  // A tile is one position on the axes before this one, part of this one, and all of the rest.
  int split_axis_ = 0;
  int64_t tile_extent_ = 1;
  int64_t tile_count_ = 1;
  int64_t bytes_;
};

}  // namespace stridewise
