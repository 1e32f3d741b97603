// Moves rows of elements between a tensor and the type that they are computed in.
//
// Every element type fits exactly in one of four: float32, float64, int64 and uint64. Operators are
// written for those alone, which keeps their code small. The simplest also compute in the type that
// is stored.

#pragma once

#include <cstddef>
#include <cstdint>

#include "core/fail.h"
#include "core/float_formats.h"
#include "kernels/map/cast.h"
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

/// Calls `body` with an unsigned zero as large as an element, for loops that only move those.
template <class Body>
decltype(auto) with_word_type(DType dtype, const Body& body) {
  switch (element_bits(dtype)) {
    case 8:
      return body(uint8_t{});
    case 16:
      return body(uint16_t{});
    case 32:
      return body(uint32_t{});
    case 64:
      return body(uint64_t{});
    default:
      fail("elements must have at least 8 bits, got ", dtype);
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

/// Evenly spaced elements or rows.
struct Spacing {
  int64_t count;
  int64_t stride;
};

/// Converts as C++ does, rounding once, and settles what C++ leaves open: a floating-point number
/// saturates in an integer type, where NaN becomes 0.
class RowConverter {
 public:
  RowConverter() = default;

  /// C++ has the compute type.
  RowConverter(DType stored, DType compute, const Narrowing& narrowing = {});

  /// `row` is contiguous, aligned and of the compute type.
  void load(Place first, int64_t stride, void* row, int64_t count) const;
  void store(const void* row, Place first, int64_t stride, int64_t count) const;

  /// The same for several rows, which follow each other in `tile`.
  void load(Place first, Spacing rows, Spacing columns, void* tile) const;
  void store(const void* tile, Place first, Spacing rows, Spacing columns) const;

  /// Whether the elements from `first` on can be computed on where they lie.
  bool is_needless(Place first) const {
    return stored_ == compute_ &&
           (reinterpret_cast<uintptr_t>(first.storage) & (compute_bytes_ - 1)) == 0;
  }

 private:
  // Between the tensor and a contiguous piece of the carrier.
  void unpack(Place first, Spacing elements, void* piece) const;
  void pack(const void* piece, Place first, Spacing elements) const;

  // From the compute type to the carrier.
  void carry(const void* row, void* piece, int64_t count) const;

  DType stored_ = DType::float32;
  DType compute_ = DType::float32;
  DType carrier_ = DType::float32;  // The stored type if C++ has it, or else one that holds it.
  Narrowing narrowing_;
  int64_t compute_bytes_ = 0;
  kernels::CastKernel from_carrier_ = nullptr;
  kernels::CastKernel to_carrier_ = nullptr;
};

}  // namespace stridewise
