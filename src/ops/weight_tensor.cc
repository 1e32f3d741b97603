#include "ops/weight_tensor.h"

#include <mutex>
#include <optional>
#include <utility>

#include "core/check.h"
#include "core/overlap.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/memory.h"

#include "stridewise/copy.h"

namespace stridewise {
namespace {

// Restoring recurses along a chain, and a file can ask for any number of steps.
constexpr int longest_weight_chain = 8;

Tensor laid_out_as(const Tensor& storage, const View& layout) {
  return storage.as_strided(layout.shape(), layout.strides(), layout.offset());
}

int64_t storage_elements(const View& view) {
  return std::ssize(view.storage()) * 8 / element_bits(view.dtype());
}

}  // namespace

// The storage beneath all views of some weights.
class WeightTensor::Store {
 public:
  struct Replacement {
    View layout;
    Restore restore;
  };

  explicit Store(Tensor data) : data_(std::move(data)) {}

  Tensor read() {
    std::unique_lock lock(mutex_);
    if (data_) {
      return *data_;
    }
    const std::shared_ptr<const Replacement> replacement = replacement_;
    lock.unlock();

    const TightBuffers tight;
    const View& layout = replacement->layout;
    Tensor data = Tensor::empty(layout.size(), layout.dtype());
    replacement->restore(laid_out_as(data, layout));
    return data;
  }

  Tensor keep() {
    // What is dropped is destroyed outside the lock, here and below.
    const Tensor data = read();
    std::shared_ptr<const Replacement> dropped;

    const std::lock_guard lock(mutex_);
    if (!data_) {
      data_ = data;
    }
    is_kept_ = true;
    dropped.swap(replacement_);
    return *data_;
  }

  void replace(std::shared_ptr<const Replacement> replacement) {
    std::optional<Tensor> dropped;
    const std::lock_guard lock(mutex_);
    if (!is_kept_) {
      replacement_.swap(replacement);
      dropped.swap(data_);
    }
  }

  int ancestors = 0;  // Set before it is shared.

 private:
  ForkSafeMutex mutex_;
  std::optional<Tensor> data_;
  std::shared_ptr<const Replacement> replacement_;
  bool is_kept_ = false;
};

WeightTensor WeightTensor::replaceable(const Tensor& data) {
  // An address that is never mapped, so that a stray read faults rather than sees freed memory.
  const std::span nowhere(reinterpret_cast<const std::byte*>(uintptr_t{1} << 62),
                          data.storage().size());
  return {std::make_shared<Store>(data),
          View(nowhere, data.dtype(), data.shape(), data.strides(), data.offset())};
}

View WeightTensor::read() const {
  return store_ ? laid_out_as(store_->read(), layout_) : layout_;
}

Tensor WeightTensor::keep() const {
  STRIDEWISE_DCHECK(is_replaceable());
  return laid_out_as(store_->keep(), layout_);
}

void WeightTensor::replace_by(Restore restore) const {
  if (store_ && size() > 0 && size() == storage_elements(layout_) && !overlaps_itself(layout_)) {
    store_->replace(
        std::make_shared<Store::Replacement>(Store::Replacement{layout_, std::move(restore)}));
  }
}

WeightTensor WeightTensor::derive(const Tensor& derived, Undo undo) const {
  if (!store_) {
    return derived;
  }

  WeightTensor result = replaceable(derived);
  if (store_->ancestors < longest_weight_chain) {
    result.store_->ancestors = store_->ancestors + 1;
    replace_by([result, undo = std::move(undo)](const MutableView& weights) {
      undo(result.read(), weights);
    });
  }
  return result;
}

WeightTensor WeightTensor::reordered(const Dims& split, const Dims& order,
                                     const Dims& shape) const {
  return derive(copy(read().reshape(split).permute(order)).reshape(shape),
                [split, order](const View& derived, const MutableView& weights) {
                  const MutableView permuted = weights.reshape(split).permute(order);
                  copy_into(permuted, derived.reshape(permuted.shape()));
                });
}

}  // namespace stridewise
