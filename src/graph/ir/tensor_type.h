#pragma once

#include <algorithm>
#include <optional>

#include "stridewise/model.h"

namespace stridewise::graph {

/// Nothing if even the rank is unknown. Otherwise any size may be `unknown_size`.
using PartialShape = std::optional<Dims>;

inline Dims unknown_sizes(int rank) {
  return Dims::repeated(rank, unknown_size);
}

inline bool is_complete(const PartialShape& shape) {
  return shape && std::count(shape->begin(), shape->end(), unknown_size) == 0;
}

/// What holds for a value in every run that succeeds.
struct TensorType {
  static TensorType of(const View& data) { return {data.dtype(), data.shape()}; }

  static TensorType of(const Port& port) {
    TensorType type = {port.dtype};
    if (port.shape) {
      type.shape.emplace();
      for (const Dimension& dimension : *port.shape) {
        type.shape->push_back(dimension.size.value_or(unknown_size));
      }
    }
    return type;
  }

  std::optional<int> rank() const { return shape ? std::optional(shape->size()) : std::nullopt; }

  /// Whether it is `[N, C, 1...]`.
  bool is_one_pixel() const {
    return rank() > 2 && std::count(shape->begin() + 2, shape->end(), 1) == shape->size() - 2;
  }

  /// Whether a run could give the value this shape.
  bool admits(const Dims& actual) const {
    const auto fits = [](int64_t size, int64_t given) {
      return size == unknown_size || size == given;
    };
    return !shape || std::equal(shape->begin(), shape->end(), actual.begin(), actual.end(), fits);
  }

  DType dtype = DType::float32;
  PartialShape shape{};
};

}  // namespace stridewise::graph
