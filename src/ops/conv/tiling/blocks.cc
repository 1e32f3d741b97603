#include "ops/conv/tiling/blocks.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "ops/gemm/blocks.h"

namespace stridewise {

BlockGrid::BlockGrid(const Dims& outputs, const Dims& extents, const Dims& granules)
    : size_(block_count(outputs, extents)) {
  STRIDEWISE_DCHECK(extents.size() == outputs.size() && element_count(extents) > 0);
  for (int axis = 0; axis < outputs.size(); ++axis) {
    cuts_.push_back({outputs[axis], granules[axis], divide_up(outputs[axis], extents[axis])});
  }
}

Block BlockGrid::operator[](int64_t index) const {
  Block block{Dims::repeated(cuts_.size(), 0), Dims::repeated(cuts_.size(), 0)};
  for (int axis = cuts_.size() - 1; axis >= 0; --axis) {
    const EvenCut& cut = cuts_[axis];
    const int64_t piece = index % cut.pieces();
    block.start[axis] = cut.start(piece);
    block.count[axis] = cut.end(piece) - block.start[axis];
    index /= cut.pieces();
  }
  return block;
}

void BlockGrid::share_among(int threads, int64_t copies, int axis) {
  const int64_t across = size_ / cuts_[axis].pieces();
  cuts_[axis] = cuts_[axis].shared_among(threads, copies * across);
  size_ = across * cuts_[axis].pieces();
}

Dims fitting_extents(const Dims& outputs, int64_t pixels, const Dims& granules) {
  Dims extents = granules;
  for (int axis = extents.size() - 1; axis >= 0; --axis) {
    const int64_t room = pixels / (element_count(extents) / extents[axis]);
    extents[axis] = even_piece_of_granules(outputs[axis], granules[axis], room);
    if (extents[axis] < outputs[axis]) {
      break;
    }
  }
  return extents;
}

Dims row_granules(const ConvProblem& problem, int64_t row) {
  Dims granules = Dims::repeated(problem.axes.size(), 1);
  granules.back() = row;
  return granules;
}

Dims scratch_strides(const Dims& extents, int64_t filters, Lanes lanes) {
  Dims strides = dense_strides(extents);
  for (int64_t& stride : strides) {
    stride *= lanes == Lanes::pixels ? 1 : filters;
  }
  strides.push_back(lanes == Lanes::pixels ? element_count(extents) : 1);
  return strides;
}

Dims in_bytes(Dims strides, DType dtype) {
  for (int64_t& stride : strides) {
    stride *= element_bytes(dtype);
  }
  return strides;
}

}  // namespace stridewise
