// Walks over several tensors of one shape at once, whatever their strides.
//
// Axes are taken in the order in which the first tensor lies in memory, and neighbours that every
// tensor steps through evenly become one. So row-major and channels-last are the same case. The two
// innermost axes that remain are a tile's columns and rows.

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "runtime/function_ref.h"
#include "stridewise/dims.h"

namespace stridewise {

/// The axes longer than 1, from the one with the shortest stride up.
PerAxis<int> axes_by_stride(const Dims& shape, const Dims& strides);

class TileWalk {
 public:
  static constexpr int max_tensors = 6;

  /// A number of elements for each tensor.
  using Offsets = std::array<int64_t, max_tensors>;

  struct Axis {
    int64_t size = 1;
    int64_t step = 1;  ///< How much of the axis a tile covers.
    Offsets strides{};
  };

  struct Tile {
    Offsets offsets;
    int64_t rows;
    int64_t columns;
  };

  /// Tiles are single elements until `set_tile_size` says otherwise.
  TileWalk(const Dims& shape, std::span<const Dims> strides);

  void set_tile_size(int64_t rows, int64_t columns);

  /// Makes the rows the columns, though they lie further apart.
  void transpose() { std::swap(axes_[0], axes_[1]); }

  const Axis& columns() const { return axes_[0]; }
  const Axis& rows() const { return axes_[1]; }
  int64_t size() const { return size_; }
  int64_t tile_count() const;

  /// Visits the tiles from `first` up to `last`.
  void visit(int64_t first, int64_t last, FunctionRef<void(const Tile&)> visitor) const;

  /// Shares all tiles among threads, as a few long ranges each.
  void share(int threads, FunctionRef<void(int64_t first, int64_t last)> task) const;

 private:
  PerAxis<Axis> axes_;
  int64_t size_;
};

}  // namespace stridewise
