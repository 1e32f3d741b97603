#include "ops/conv/tiling/blocks.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"

namespace stridewise {

BlockGrid::BlockGrid(const ConvProblem& problem, int64_t pixels, int64_t granule) {
  for (const PixelAxis& pixel_axis : problem.axes) {
    outputs_.push_back(pixel_axis.outputs);
  }

  extents_ = Dims::repeated(outputs_.size(), 1);
  for (int axis = outputs_.size() - 1; axis >= 0; --axis) {
    extents_[axis] = round_up(even_piece(outputs_[axis], std::max<int64_t>(pixels, 1)), granule);
    if (extents_[axis] < outputs_[axis]) {
      break;
    }
    pixels /= extents_[axis];
    granule = 1;
  }
}

int64_t BlockGrid::size() const {
  int64_t blocks = 1;
  for (int axis = 0; axis < outputs_.size(); ++axis) {
    blocks *= divide_up(outputs_[axis], extents_[axis]);
  }
  return blocks;
}

Block BlockGrid::operator[](int64_t index) const {
  Block block{Dims::repeated(outputs_.size(), 0), outputs_};
  for (int axis = outputs_.size() - 1; axis >= 0; --axis) {
    if (extents_[axis] < outputs_[axis]) {
      const int64_t blocks = divide_up(outputs_[axis], extents_[axis]);
      block.start[axis] = index % blocks * extents_[axis];
      block.count[axis] = std::min(extents_[axis], outputs_[axis] - block.start[axis]);
      index /= blocks;
    }
  }
  return block;
}

Dims scratch_strides(const Dims& extents, int64_t filters, Lanes lanes) {
  Dims strides = dense_strides(extents);
  for (int64_t& stride : strides) {
    stride *= lanes == Lanes::pixels ? 1 : filters;
  }
  strides.push_back(lanes == Lanes::pixels ? element_count(extents) : 1);
  return strides;
}

std::vector<int64_t> offset_table(const Dims& extents, const Dims& strides, int rank) {
  std::vector<int64_t> table = {0};
  for (int axis = 0; axis < rank; ++axis) {
    refine(table, extents[axis], [&](int64_t index) { return index * strides[axis]; });
  }
  return table;
}

}  // namespace stridewise
