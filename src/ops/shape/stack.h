#pragma once

#include <optional>

#include "stridewise/tensor.h"

namespace stridewise {

/// Gathers tensors of one type and shape along a new first axis, when their number is not known.
class Stack {
 public:
  void push(const View& tensor);

  /// Once there is something in it.
  Tensor whole() const { return room_->slice(0, {0, size_}); }

 private:
  std::optional<Tensor> room_;
  int64_t size_ = 0;
};

}  // namespace stridewise
