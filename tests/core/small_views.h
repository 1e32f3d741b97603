// Random views that are small enough to check one element at a time.

#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <ostream>
#include <random>
#include <span>
#include <vector>

#include "stridewise/view.h"

namespace stridewise {

inline constexpr int64_t int64_min = std::numeric_limits<int64_t>::min();
inline constexpr int64_t int64_max = std::numeric_limits<int64_t>::max();

inline void PrintTo(const Dims& dims, std::ostream* stream) {
  *stream << to_string(dims);
}

inline std::string describe_layout(const View& view) {
  return std::string(to_string(view.dtype())) + " " + to_string(view.shape()) + " strides " +
         to_string(view.strides()) + " offset " + std::to_string(view.offset());
}

/// Where each element lies in the storage, in row-major order.
inline std::vector<int64_t> offsets(const Dims& shape, const Dims& strides, int64_t offset) {
  std::vector<int64_t> all = {offset};
  for (int axis = 0; axis < shape.size(); ++axis) {
    std::vector<int64_t> longer;
    for (const int64_t start : all) {
      for (int64_t index = 0; index < shape[axis]; ++index) {
        longer.push_back(start + index * strides[axis]);
      }
    }
    all.swap(longer);
  }
  return all;
}

inline std::vector<int64_t> offsets(const View& view) {
  return offsets(view.shape(), view.strides(), view.offset());
}

/// Draws the same sequence on every run.
class SmallViews {
 public:
  /// Room for any view that `view` makes.
  static constexpr size_t storage_bytes = 4096;

  int64_t between(int64_t lowest, int64_t highest) {
    return lowest + static_cast<int64_t>(engine_() % (highest - lowest + 1));
  }

  Dims shape() {
    Dims sizes;
    for (int64_t rank = between(0, 4); rank > 0; --rank) {
      sizes.push_back(between(0, 19) == 0 ? 0 : between(1, 4));
    }
    return sizes;
  }

  /// Many carry on from the next axis, and some that do not matter are extreme.
  Dims strides(const Dims& sizes) {
    Dims steps = sizes;
    int64_t continued = 1;
    for (int axis = sizes.size() - 1; axis >= 0; --axis) {
      if (sizes[axis] <= 1 && between(0, 1) == 0) {
        steps[axis] = between(0, 1) == 0 ? int64_min : int64_max;
        continue;
      }
      steps[axis] = std::abs(continued) < 32 && between(0, 1) == 0 ? continued : between(-12, 12);
      continued = steps[axis] * sizes[axis];
    }
    return steps;
  }

  View view(std::span<const std::byte> storage, DType dtype = DType::uint8) {
    const Dims sizes = shape();
    const Dims steps = strides(sizes);
    int64_t lowest = 0;
    for (const int64_t offset : offsets(sizes, steps, 0)) {
      lowest = std::min(lowest, offset);
    }
    return {storage, dtype, sizes, steps, between(0, 5) - lowest};
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace stridewise
