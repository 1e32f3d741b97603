#include "ops/shape/stack.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/pad/pad.h"
#include "ops/shape/rules.h"

namespace stridewise {

void Stack::push(const View& tensor) {
  Dims shape = unsqueezed_shape(tensor.shape(), 0);
  if (room_ && !std::equal(shape.begin() + 1, shape.end(), room_->shape().begin() + 1,
                           room_->shape().end())) {
    fail("cannot stack shape ", tensor.shape(), " on ", whole().shape());
  }

  // Doubling keeps the copying in proportion to the result.
  const View row = tensor.reshape(shape);
  if (!room_ || size_ == room_->shape()[0]) {
    shape[0] = std::max<int64_t>(2 * size_, 1);
    const Tensor larger = Tensor::empty(shape, tensor.dtype());
    if (room_) {
      copy_unchecked(larger.slice(0, {0, size_}), *room_);
    }
    room_ = larger;
  }
  copy_unchecked(room_->slice(0, {size_, size_ + 1}), row);
  ++size_;
}

}  // namespace stridewise
