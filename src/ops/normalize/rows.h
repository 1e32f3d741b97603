// What the normalisations share: the types that they take, and the case that one kernel can do.

#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "core/dtype.h"
#include "core/fail.h"
#include "ops/elementwise/map.h"
#include "ops/reduce/axis_set.h"
#include "runtime/parallel.h"

namespace stridewise {

inline const TensorSpec& checked_real(const TensorSpec& spec, std::string_view name) {
  if (!is_floating_point(spec.dtype) || element_bits(spec.dtype) < 16) {
    fail(name, " must be float16, bfloat16, float32 or float64, got ", spec.dtype);
  }
  return spec;
}

/// Tensors of float32 whose normalised axes make up contiguous rows. A kernel can then do all its
/// passes over a row while that is in the cache.
class ContiguousRows {
 public:
  static constexpr double nanoseconds_per_element = 0.7;

  /// The tensors broadcast to the shape of the first. The `statistics` have an element for each
  /// row, and follow them in the offsets.
  static std::optional<ContiguousRows> find(std::initializer_list<TensorSpec> tensors, AxisSet axes,
                                            std::initializer_list<TensorSpec> statistics = {}) {
    const Dims& shape = tensors.begin()->shape;
    PerAxis<Dims> strides;
    for (const TensorSpec& tensor : tensors) {
      if (tensor.dtype != DType::float32 || element_count(shape) == 0) {
        return std::nullopt;
      }
      strides.push_back(broadcast_strides(tensor, shape));
    }

    const TileWalk::Axis row = TileWalk(axes.others().collapse(shape), strides).columns();
    const bool are_contiguous = std::ranges::count(row.strides, 1) == strides.size();
    for (const TensorSpec& statistic : statistics) {
      strides.push_back(statistic.strides);
    }
    const TileWalk starts(axes.collapse(shape), strides);
    if (row.size * starts.size() != element_count(shape) || !are_contiguous) {
      return std::nullopt;
    }
    return ContiguousRows(starts, row.size);
  }

  int64_t length() const { return length_; }

  /// Lets `for_each` pass several rows at once: as many as its tile has columns, `spacing` apart.
  void set_batch(int64_t most_rows) {
    starts_.set_tile_size(1, std::clamp<int64_t>(cached_elements / length_, 1, most_rows));
  }
  int64_t spacing(int tensor) const { return starts_.columns().strides[tensor]; }

  /// Calls `body` with the offsets at which each row starts, on several threads.
  void for_each(FunctionRef<void(const TileWalk::Tile&)> body) const {
    starts_.share(threads_for(nanoseconds_per_element * starts_.size() * length_),
                  [&](int64_t first, int64_t last) { starts_.visit(first, last, body); });
  }

 private:
  // A batch of rows should stay in the first-level cache from one pass to the next.
  static constexpr int64_t cached_elements = 4096;

  ContiguousRows(const TileWalk& starts, int64_t length) : starts_(starts), length_(length) {}

  TileWalk starts_;
  int64_t length_;
};

}  // namespace stridewise
