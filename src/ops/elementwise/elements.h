// Moves rows of elements between a tensor and the type that they are computed in.
//
// Every element type fits exactly in one of four: float32, float64, int64 and uint64. Operators are
// written for those alone, which keeps their code small. The simplest also compute in bool, uint8
// and int32 if that is what is stored.

#pragma once

#include <cstddef>
#include <cstdint>

#include "core/float_formats.h"
#include "stridewise/view.h"

namespace stridewise {

DType compute_type(DType dtype);

/// Calls `body` with a zero of the C++ type that `compute` names.
template <class Body>
decltype(auto) with_compute_type(DType compute, const Body& body) {
  switch (compute) {
    case DType::float32:
      return body(float{});
    case DType::float64:
      return body(double{});
    case DType::int64:
      return body(int64_t{});
    default:
      return body(uint64_t{});
  }
}

/// Where an element lies. A pointer would not do, since it may lie in the middle of a byte.
struct Place {
  Place() = default;
  Place(const void* start, int64_t elements = 0)
      : storage(static_cast<std::byte*>(const_cast<void*>(start))), offset(elements) {}
  Place(const View& view) : Place(view.storage().data(), view.offset()) {}

  Place operator+(int64_t elements) const { return {storage, offset + elements}; }

  /// For types that are not packed.
  std::byte* address(int64_t element_bytes) const { return storage + offset * element_bytes; }
  float* floats() const { return reinterpret_cast<float*>(address(sizeof(float))); }

  std::byte* storage = nullptr;
  int64_t offset = 0;
};

/// How a number becomes a power of two. Ties go up.
enum class PowerRounding : uint8_t { nearest, up, down };

/// How numbers are stored in the 8-bit floating-point types.
struct Narrowing {
  Overflow overflow = Overflow::natural;
  PowerRounding e8m0_rounding = PowerRounding::nearest;
};

/// Converts as C++ does, rounding once, and settles what C++ leaves open: a floating-point number
/// saturates in an integer type, where NaN becomes 0.
class RowConverter {
 public:
  RowConverter() = default;
  RowConverter(DType stored, DType compute, const Narrowing& narrowing = {});

  /// `row` is contiguous, aligned and of the compute type.
  void load(Place first, int64_t stride, void* row, int64_t count) const;
  void store(const void* row, Place first, int64_t stride, int64_t count) const;

  /// Whether the elements from `first` on can be computed on where they lie.
  bool is_needless(Place first) const {
    return stored_ == compute_ &&
           (reinterpret_cast<uintptr_t>(first.storage) & (compute_bytes_ - 1)) == 0;
  }

 private:
  using Load = void (*)(DType, Place, int64_t, void*, int64_t);
  using Store = void (*)(DType, const Narrowing&, const void*, Place, int64_t, int64_t);

  DType stored_ = DType::float32;
  DType compute_ = DType::float32;
  Narrowing narrowing_;
  int64_t compute_bytes_ = 0;
  Load load_ = nullptr;
  Store store_ = nullptr;
};

}  // namespace stridewise
