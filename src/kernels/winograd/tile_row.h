#pragma once

#include <cstdint>

namespace stridewise::kernels {

/// A row of square tiles, on its way to or from the points. Strides count elements, except that
/// those of an integer output count bytes.
struct TileRow {
  // The outputs that exist. The last tile may overhang them both ways.
  int64_t rows = 0;
  int64_t columns = 0;

  /// Channels or filters. Whole vectors are read, and written among the points.
  int64_t length = 0;

  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t point_stride = 0;  ///< Among the points.
  int64_t tile_stride = 0;
};

}  // namespace stridewise::kernels
