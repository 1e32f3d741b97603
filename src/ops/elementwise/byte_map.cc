#include "ops/elementwise/byte_map.h"

#include <algorithm>

#include "runtime/dot_products.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t tile_bytes = 8192;
constexpr double look_up_nanoseconds = 0.03;
constexpr double arithmetic_nanoseconds = 0.15;

// Returns `count` adjacent elements: the row itself, or a copy in `buffer`.
const std::byte* adjacent(const std::byte* row, int64_t stride, int64_t count, std::byte* buffer) {
  if (stride == 1) {
    return row;
  }
  if (stride == 0) {
    std::fill_n(buffer, count, *row);
    return buffer;
  }
  for (int64_t index = 0; index < count; ++index) {
    buffer[index] = row[index * stride];
  }
  return buffer;
}

}  // namespace

ByteMapPlan::ByteMapPlan(const ByteMap& map, const Dims& shape, const std::array<Dims, 3>& strides,
                         Isa isa)
    : map_(map),
      kernels_(kernels::table<kernels::QuantizedKernels>(isa)),
      permutes_(has_byte_permutes(isa)),
      walk_(shape, std::array{strides[0], strides[1], strides[map.arithmetic ? 2 : 1]}) {
  walk_.set_tile_size(tile_bytes / walk_.columns().size, tile_bytes);
}

void ByteMapPlan::run(const Operands& operands) const {
  const auto map = [&](const TileWalk::Tile& tile) {
    map_tile(tile, static_cast<std::byte*>(operands.outputs[0].data()),
             static_cast<const std::byte*>(operands.inputs.front().data()),
             static_cast<const std::byte*>(operands.inputs.back().data()));
  };
  const double each = map_.arithmetic ? arithmetic_nanoseconds : look_up_nanoseconds;
  walk_.share(threads_for(each * static_cast<double>(walk_.size())),
              [&](int64_t start, int64_t end) { walk_.visit(start, end, map); });
}

void ByteMapPlan::run_here(std::byte* out, const std::byte* first, const std::byte* second) const {
  walk_.visit(0, walk_.tile_count(), [&](const TileWalk::Tile& tile) {
    map_tile(tile, out, first, map_.arithmetic ? second : first);
  });
}

void ByteMapPlan::map_tile(const TileWalk::Tile& tile, std::byte* out, const std::byte* first,
                           const std::byte* second) const {
  const TileWalk::Offsets& along = walk_.columns().strides;
  const TileWalk::Offsets& down = walk_.rows().strides;
  out += tile.offsets[0];
  first += tile.offsets[1];
  second += tile.offsets[2];
  const int64_t count = tile.columns;
  if (count <= 0 || (along[0] == 1 && along[1] == 1 && along[2] == 1)) {
    return map_rows({out, first, second, {down[0], down[1], down[2]}, tile.rows, count});
  }

  std::byte buffers[3][tile_bytes];
  for (int64_t row = 0; row < tile.rows; ++row) {
    map_rows({.result = along[0] == 1 ? out + row * down[0] : buffers[0],
              .first = adjacent(first + row * down[1], along[1], count, buffers[1]),
              .second = adjacent(second + row * down[2], along[2], count, buffers[2]),
              .strides = {},
              .rows = 1,
              .length = count});
    for (int64_t index = 0; along[0] != 1 && index < count; ++index) {
      out[row * down[0] + index * along[0]] = buffers[0][index];
    }
  }
}

void ByteMapPlan::map_rows(kernels::ByteRows rows) const {
  if (map_.table) {
    (permutes_ ? kernels_.look_up_by_permutes : kernels_.look_up)(*map_.table, rows);
    rows.first = rows.result;
    rows.strides[1] = rows.strides[0];
  }
  if (map_.arithmetic) {
    kernels_.arithmetic(*map_.arithmetic, rows);
  }
}

}  // namespace stridewise
