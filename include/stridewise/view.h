#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "stridewise/device.h"
#include "stridewise/dims.h"
#include "stridewise/dtype.h"
#include "stridewise/export.h"
#include "stridewise/scalar.h"

namespace stridewise {

/// Python's `start:stop:step`. Negative bounds count from the end, and both are clamped.
struct Slice {
  std::optional<int64_t> start = std::nullopt;
  std::optional<int64_t> stop = std::nullopt;
  int64_t step = 1;
};

/// An array, `std::vector` or `std::span` of numbers.
template <class Container>
concept ElementContainer =
    Element<std::remove_pointer_t<decltype(std::data(std::declval<Container&>()))>>;

/// A read-only window on memory. A view that comes from a `Tensor` keeps that alive, and any other
/// memory must outlive its views.
///
/// Element `index` lies `offset + sum(index[axis] * strides[axis])` elements into the storage.
/// Strides may be negative or zero, and the storage need not be aligned. Every element of a view
/// lies inside its storage: making one that would not throws.
class STRIDEWISE_API View {
 public:
  /// Without `strides` the view is row-major.
  View(std::span<const std::byte> storage, DType dtype, const Dims& shape,
       const std::optional<Dims>& strides = std::nullopt, int64_t offset = 0);

  /// For storage on any device. Only `pad` and `copy` take a view of a GPU's memory.
  View(Device device, std::span<const std::byte> storage, DType dtype, const Dims& shape,
       const std::optional<Dims>& strides = std::nullopt, int64_t offset = 0);

  template <ElementContainer Container>
  View(const Container& elements, const Dims& shape,
       const std::optional<Dims>& strides = std::nullopt, int64_t offset = 0)
      : View(std::as_bytes(std::span(elements)),
             dtype_of<typename decltype(std::span(elements))::value_type>(), shape, strides,
             offset) {}

  /// For memory described only by the address of element (0, 0, ...), as NumPy's and DLPack's is.
  /// The storage is taken to be whatever the strides reach.
  static View from_pointer(const void* first, DType dtype, const Dims& shape,
                           const std::optional<Dims>& strides = std::nullopt);

  static View from_device_pointer(Device device, const void* first, DType dtype, const Dims& shape,
                                  const std::optional<Dims>& strides = std::nullopt);

  Device device() const { return device_; }
  DType dtype() const { return dtype_; }
  int rank() const { return shape_.size(); }
  const Dims& shape() const { return shape_; }
  const Dims& strides() const { return strides_; }
  int64_t offset() const { return offset_; }
  std::span<const std::byte> storage() const { return storage_; }

  /// The number of elements.
  int64_t size() const;

  /// The byte in which element (0, 0, ...) starts. Like `storage`, it is an address on `device`.
  const void* data() const;

  /// Whether the elements follow each other in row-major order with no gaps.
  bool is_contiguous() const;

  /// How many elements into the storage element `index` lies.
  int64_t offset_of(const Dims& index) const;

  /// One element on the CPU. This checks its index, so it suits inspection and not inner loops.
  Scalar at(const Dims& index) const;

  /// Keeps part of one axis. Negative axes count from the last, here and in `permute`.
  View slice(int axis, const Slice& range) const;

  /// Axis `i` of the result is axis `order[i]` of this view.
  View permute(const Dims& order) const;

  /// The same elements in the same row-major order; one size may be -1. Throws if no strides can
  /// express that, in which case `copy(view).reshape(shape)` works.
  View reshape(const Dims& shape) const;

  /// Repeats axes of size 1, and adds leading ones, by NumPy's rules.
  View broadcast_to(const Dims& shape) const;

  /// Any other view of the same storage.
  View as_strided(const Dims& shape, const Dims& strides, int64_t offset) const;

 private:
  friend class Tensor;

  std::shared_ptr<const void> owner_;
  std::span<const std::byte> storage_;
  DType dtype_;
  Device device_;
  Dims shape_;
  Dims strides_;
  int64_t offset_;
};

/// A view that can be written through. Like `std::span`, a const one still can.
class STRIDEWISE_API MutableView : public View {
 public:
  MutableView(std::span<std::byte> storage, DType dtype, const Dims& shape,
              const std::optional<Dims>& strides = std::nullopt, int64_t offset = 0)
      : View(storage, dtype, shape, strides, offset) {}

  MutableView(Device device, std::span<std::byte> storage, DType dtype, const Dims& shape,
              const std::optional<Dims>& strides = std::nullopt, int64_t offset = 0)
      : View(device, storage, dtype, shape, strides, offset) {}

  template <ElementContainer Container>
  MutableView(Container&& elements, const Dims& shape,
              const std::optional<Dims>& strides = std::nullopt, int64_t offset = 0)
      : MutableView(std::as_writable_bytes(std::span(elements)),
                    dtype_of<typename decltype(std::span(elements))::value_type>(), shape, strides,
                    offset) {}

  static MutableView from_pointer(void* first, DType dtype, const Dims& shape,
                                  const std::optional<Dims>& strides = std::nullopt) {
    return MutableView(View::from_pointer(first, dtype, shape, strides));
  }

  static MutableView from_device_pointer(Device device, void* first, DType dtype, const Dims& shape,
                                         const std::optional<Dims>& strides = std::nullopt) {
    return MutableView(View::from_device_pointer(device, first, dtype, shape, strides));
  }

  std::span<std::byte> storage() const {
    return {const_cast<std::byte*>(View::storage().data()), View::storage().size()};
  }

  void* data() const { return const_cast<void*>(View::data()); }

  /// Stores one element on the CPU, converted as by `Scalar::to`.
  void set(const Dims& index, const Scalar& value) const;

  MutableView slice(int axis, const Slice& range) const {
    return MutableView(View::slice(axis, range));
  }
  MutableView permute(const Dims& order) const { return MutableView(View::permute(order)); }
  MutableView reshape(const Dims& shape) const { return MutableView(View::reshape(shape)); }
  MutableView as_strided(const Dims& shape, const Dims& strides, int64_t offset) const {
    return MutableView(View::as_strided(shape, strides, offset));
  }

 private:
  explicit MutableView(View&& writable) : View(std::move(writable)) {}
};

/// The elements as nested lists, as in "[[0, 1], [2, 3]]". The middle of a large view is elided. Of
/// a view on a GPU it gives the type, the shape and the device.
STRIDEWISE_API std::string to_string(const View& view);
STRIDEWISE_API std::ostream& operator<<(std::ostream& stream, const View& view);

}  // namespace stridewise
