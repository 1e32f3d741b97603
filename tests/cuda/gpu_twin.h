#pragma once

#include <cstdint>
#include <memory>

#include "cuda/backend.h"
#include "stridewise/view.h"

namespace stridewise::testing {

inline const Device gpu = Device::cuda();

/// A view on the GPU with the layout, the alignment and the storage's bytes of one on the CPU.
class GpuTwin {
 public:
  explicit GpuTwin(const MutableView& original)
      : bytes_(original.storage()),
        lead_(reinterpret_cast<uintptr_t>(bytes_.data()) % cuda::chunk_bytes),
        memory_(cuda::allocate(gpu, lead_ + std::ssize(bytes_))),
        view_(gpu, {memory_.get() + lead_, bytes_.size()}, original.dtype(), original.shape(),
              original.strides(), original.offset()) {
    copy_storage(view_.storage().data(), bytes_.data());
  }

  const MutableView& view() const { return view_; }

  /// Overwrites all of the original's storage, gaps included.
  void copy_back() const { copy_storage(bytes_.data(), view_.storage().data()); }

 private:
  void copy_storage(void* destination, const void* source) const {
    if (!bytes_.empty()) {
      cuda::copy_bytes(gpu, destination, source, std::ssize(bytes_));
      cuda::wait(gpu);
    }
  }

  std::span<std::byte> bytes_;
  int64_t lead_;
  std::shared_ptr<std::byte> memory_;
  MutableView view_;
};

}  // namespace stridewise::testing
