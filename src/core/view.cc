// Making views, and reading and writing single elements.

#include "stridewise/view.h"

#include <bit>
#include <cstring>

#include "core/arithmetic.h"
#include "core/device.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"

namespace stridewise {
namespace {

static_assert(std::endian::native == std::endian::little, "codes are copied from their low end");

// No address space is larger. The cap leaves room to count any offset in bits.
constexpr int64_t max_storage_bytes = int64_t{1} << 57;

Dims strides_for(const Dims& shape, const std::optional<Dims>& strides) {
  if (strides && strides->size() != shape.size()) {
    fail("shape ", shape, " needs ", shape.size(), " strides, got ", *strides);
  }
  return strides ? *strides : dense_strides(shape);
}

void require_inside_storage(const View& view) {
  const std::span<const std::byte> storage = view.storage();
  if (storage.size() > max_storage_bytes || (storage.data() == nullptr && !storage.empty())) {
    fail("storage of ", storage.size(), " bytes is null or too large");
  }

  const int64_t capacity = static_cast<int64_t>(storage.size()) * 8 / element_bits(view.dtype());
  if (element_count(view.shape()) == 0) {
    if (view.offset() < 0 || view.offset() > capacity) {
      fail("offset ", view.offset(), " is outside the storage of ", capacity, " elements");
    }
    return;
  }

  const Reach reach = reach_of(view.shape(), view.strides());
  if (Wide{view.offset()} + reach.lowest < 0 || Wide{view.offset()} + reach.highest >= capacity) {
    fail("shape ", view.shape(), " with strides ", view.strides(), " and offset ", view.offset(),
         " leaves its storage of ", capacity, " ", view.dtype(), " elements");
  }
}

}  // namespace

View::View(std::span<const std::byte> storage, DType dtype, const Dims& shape,
           const std::optional<Dims>& strides, int64_t offset)
    : View(Device::cpu(), storage, dtype, shape, strides, offset) {}

View::View(Device device, std::span<const std::byte> storage, DType dtype, const Dims& shape,
           const std::optional<Dims>& strides, int64_t offset)
    : storage_(storage), dtype_(dtype), device_(device), shape_(shape), offset_(offset) {
  with_context("view", [&] {
    strides_ = strides_for(shape, strides);
    require_inside_storage(*this);
  });
}

View View::from_pointer(const void* first, DType dtype, const Dims& shape,
                        const std::optional<Dims>& strides) {
  return from_device_pointer(Device::cpu(), first, dtype, shape, strides);
}

View View::from_device_pointer(Device device, const void* first, DType dtype, const Dims& shape,
                               const std::optional<Dims>& strides) {
  std::span<const std::byte> storage;
  int64_t offset = 0;

  with_context("view", [&] {
    if (element_count(shape) == 0) {
      return;
    }
    if (first == nullptr) {
      fail("the data pointer is null, but shape ", shape, " has elements");
    }

    const int bits = element_bits(dtype);
    const Reach reach = reach_of(shape, strides_for(shape, strides));
    const Wide bytes_before = (-Wide{reach.lowest} * bits + 7) >> 3;
    const Wide bytes = bytes_before + (((Wide{reach.highest} + 1) * bits + 7) >> 3);
    if (bytes > max_storage_bytes || bytes_before >= reinterpret_cast<uintptr_t>(first)) {
      fail("shape ", shape, " with strides ", strides_for(shape, strides),
           " leaves the address space");
    }

    const auto before = static_cast<int64_t>(bytes_before);
    storage = {static_cast<const std::byte*>(first) - before, static_cast<size_t>(bytes)};
    offset = before * 8 / bits;
  });
  return {device, storage, dtype, shape, strides, offset};
}

int64_t View::size() const {
  return element_count(shape_);
}

const void* View::data() const {
  return storage_.data() + offset_ * element_bits(dtype_) / 8;
}

bool View::is_contiguous() const {
  const Dims dense = dense_strides(shape_);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape_[axis] != 1 && strides_[axis] != dense[axis]) {
      return size() == 0;
    }
  }
  return true;
}

int64_t View::offset_of(const Dims& index) const {
  bool inside = index.size() == rank();
  for (int axis = 0; inside && axis < rank(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < shape_[axis];
  }
  if (!inside) {
    fail("index ", index, " is outside shape ", shape_);
  }

  int64_t offset = offset_;
  for (int axis = 0; axis < rank(); ++axis) {
    offset += index[axis] * strides_[axis];
  }
  return offset;
}

Scalar View::at(const Dims& index) const {
  require_cpu(*this, "at: the view");
  const int64_t offset = offset_of(index);
  uint64_t code = 0;
  if (is_packed(dtype_)) {
    code = (std::to_integer<uint64_t>(storage_[offset / 2]) >> (offset % 2 * 4)) & 0xF;
  } else {
    std::memcpy(&code, &storage_[offset * element_bytes(dtype_)], element_bytes(dtype_));
  }
  return Scalar::from_code(dtype_, code);
}

void MutableView::set(const Dims& index, const Scalar& value) const {
  require_cpu(*this, "set: the view");
  const int64_t offset = offset_of(index);
  const uint64_t code = value.to(dtype()).code();
  if (is_packed(dtype())) {
    std::byte& pair = storage()[offset / 2];
    const int64_t shift = offset % 2 * 4;
    pair = (pair & ~(std::byte{0xF} << shift)) | (static_cast<std::byte>(code) << shift);
  } else {
    std::memcpy(&storage()[offset * element_bytes(dtype())], &code, element_bytes(dtype()));
  }
}

}  // namespace stridewise
