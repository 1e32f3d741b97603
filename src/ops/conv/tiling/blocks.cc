#include "ops/conv/tiling/blocks.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "ops/gemm/blocks.h"

namespace stridewise {

BlockGrid::BlockGrid(const Dims& outputs, const Dims& extents)
    : outputs_(outputs), extents_(extents), size_(block_count(outputs, extents)) {
  STRIDEWISE_DCHECK(extents.size() == outputs.size() && element_count(extents) > 0);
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
