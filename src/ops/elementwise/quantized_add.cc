#include "ops/elementwise/quantized_add.h"

#include <array>

#include "ops/elementwise/map.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t tile_codes = 4096;
constexpr double nanoseconds_per_element = 0.1;

// Returns `count` adjacent codes: the row itself, or a copy in `buffer`.
const std::byte* adjacent(const std::byte* row, int64_t stride, int64_t count, std::byte* buffer) {
  if (stride == 1) {
    return row;
  }
  for (int64_t index = 0; index < count; ++index) {
    buffer[index] = row[index * stride];
  }
  return buffer;
}

}  // namespace

QuantizedAddPlan::QuantizedAddPlan(const kernels::QuantizedAdd& rule, const TensorSpec& first,
                                   const TensorSpec& second, const TensorSpec& out)
    : rule_(rule),
      walk_(out.shape, std::array{out.strides, broadcast_strides(first, out.shape),
                                  broadcast_strides(second, out.shape)}) {
  walk_.set_tile_size(1, tile_codes);
}

void QuantizedAddPlan::run(const Operands& operands) const {
  const View& first = operands.inputs[0];
  const View& second = operands.inputs[1];
  const MutableView& out = operands.outputs[0];
  const auto add_tile = [&](const TileWalk::Tile& tile) {
    add_row(static_cast<const std::byte*>(first.data()) + tile.offsets[1],
            static_cast<const std::byte*>(second.data()) + tile.offsets[2],
            static_cast<std::byte*>(out.data()) + tile.offsets[0], tile.columns);
  };
  walk_.share(threads_for(nanoseconds_per_element * static_cast<double>(walk_.size())),
              [&](int64_t start, int64_t end) { walk_.visit(start, end, add_tile); });
}

void QuantizedAddPlan::add_row(const std::byte* first, const std::byte* second, std::byte* out,
                               int64_t count) const {
  if (count <= 0) {
    return;  // It never is, but GCC would warn that the buffers stay unwritten.
  }

  const TileWalk::Offsets& strides = walk_.columns().strides;
  std::byte buffers[3][tile_codes];
  kernels_.add(rule_, adjacent(first, strides[1], count, buffers[1]),
               adjacent(second, strides[2], count, buffers[2]), strides[0] == 1 ? out : buffers[0],
               count);
  for (int64_t index = 0; strides[0] != 1 && index < count; ++index) {
    out[index * strides[0]] = buffers[0][index];
  }
}

}  // namespace stridewise
