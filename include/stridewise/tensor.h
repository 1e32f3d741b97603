#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

#include "stridewise/export.h"
#include "stridewise/view.h"

namespace stridewise {

/// How a new tensor lies in memory. Its shape is `[N, C, ...]` either way; only strides differ.
enum class Layout : uint8_t { row_major, channels_last };

/// A view that owns its storage. As in NumPy, copies, slices and reshapes share that storage, and
/// it lives until the last of them is gone; `copy` makes an independent tensor.
class STRIDEWISE_API Tensor : public MutableView {
 public:
  /// A tensor whose elements are not initialised.
  static Tensor empty(const Dims& shape, DType dtype = DType::float32,
                      Layout layout = Layout::row_major);

  /// The same on any device.
  static Tensor empty_on(Device device, const Dims& shape, DType dtype = DType::float32,
                         Layout layout = Layout::row_major);

  /// A tensor with every element set to `value`.
  static Tensor full(const Dims& shape, const Scalar& value, DType dtype = DType::float32,
                     Layout layout = Layout::row_major);

  /// A one-dimensional tensor of these values: `Tensor::of<float>({1, 2, 3, 4}).reshape({2, 2})`.
  template <Element T>
  static Tensor of(std::initializer_list<T> values) {
    Tensor tensor = empty(values.size(), dtype_of<T>());
    std::copy(values.begin(), values.end(), static_cast<T*>(tensor.data()));
    return tensor;
  }

  Tensor slice(int axis, const Slice& range) const {
    return Tensor(MutableView::slice(axis, range));
  }
  Tensor permute(const Dims& order) const { return Tensor(MutableView::permute(order)); }
  Tensor reshape(const Dims& shape) const { return Tensor(MutableView::reshape(shape)); }
  Tensor as_strided(const Dims& shape, const Dims& strides, int64_t offset) const {
    return Tensor(MutableView::as_strided(shape, strides, offset));
  }

 private:
  explicit Tensor(MutableView owning) : MutableView(std::move(owning)) {}

  Tensor(MutableView view, std::shared_ptr<const void> owner) : MutableView(std::move(view)) {
    owner_ = std::move(owner);
  }
};

}  // namespace stridewise
