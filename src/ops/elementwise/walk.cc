#include "ops/elementwise/walk.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "ops/even_cut.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// Enough that a thread which starts late delays nobody for long.
constexpr int64_t ranges_per_thread = 4;

bool continues(const TileWalk::Axis& inner, const TileWalk::Axis& outer) {
  return std::equal(inner.strides.begin(), inner.strides.end(), outer.strides.begin(),
                    [&](int64_t near, int64_t far) { return Wide{near} * inner.size == far; });
}

void advance(TileWalk::Offsets& offsets, const TileWalk::Axis& axis, int64_t distance) {
  for (int tensor = 0; tensor < TileWalk::max_tensors; ++tensor) {
    offsets[tensor] += distance * axis.strides[tensor];
  }
}

}  // namespace

PerAxis<int> axes_by_stride(const Dims& shape, const Dims& strides) {
  PerAxis<int> axes;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) {
      axes.push_back(axis);
      for (int place = axes.size() - 1;
           place > 0 && std::abs(strides[axis]) < std::abs(strides[axes[place - 1]]); --place) {
        std::swap(axes[place], axes[place - 1]);
      }
    }
  }
  return axes;
}

TileWalk::TileWalk(const Dims& shape, std::span<const Dims> strides) : size_(element_count(shape)) {
  for (const int index : size_ > 0 ? axes_by_stride(shape, strides[0]) : PerAxis<int>()) {
    Axis axis = {.size = shape[index]};
    std::transform(strides.begin(), strides.end(), axis.strides.begin(),
                   [&](const Dims& tensor) { return tensor[index]; });
    if (!axes_.empty() && continues(axes_.back(), axis)) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }

  while (axes_.size() < 2) {
    axes_.push_back({});
  }
}

void TileWalk::set_tile_size(int64_t rows, int64_t columns) {
  axes_[0].step = std::clamp<int64_t>(columns, 1, axes_[0].size);
  axes_[1].step = std::clamp<int64_t>(rows, 1, axes_[1].size);
}

int64_t TileWalk::tile_count() const {
  int64_t count = size_ > 0 ? 1 : 0;
  for (const Axis& axis : axes_) {
    count *= divide_up(axis.size, axis.step);
  }
  return count;
}

void TileWalk::visit(int64_t first, int64_t last, FunctionRef<void(const Tile&)> visitor) const {
  Tile tile{};
  std::array<int64_t, max_rank> position{};
  for (int64_t index = 0, rest = first; rest > 0; ++index) {
    const Axis& axis = axes_[index];
    const int64_t tiles = divide_up(axis.size, axis.step);
    position[index] = rest % tiles * axis.step;
    advance(tile.offsets, axis, position[index]);
    rest /= tiles;
  }

  for (int64_t remaining = last - first; remaining > 0; --remaining) {
    tile.columns = std::min(columns().step, columns().size - position[0]);
    tile.rows = std::min(rows().step, rows().size - position[1]);
    visitor(tile);

    for (int index = 0; index < axes_.size(); ++index) {
      const Axis& axis = axes_[index];
      const bool wraps = axis.step >= axis.size - position[index];
      const int64_t distance = wraps ? -position[index] : axis.step;
      position[index] += distance;
      advance(tile.offsets, axis, distance);
      if (!wraps) {
        break;
      }
    }
  }
}

void TileWalk::share(int threads, FunctionRef<void(int64_t first, int64_t last)> task) const {
  const EvenCut ranges(tile_count(), 1, threads == 1 ? 1 : threads * ranges_per_thread);
  parallel_for(ranges.pieces(), threads, [&](int64_t range, int /*worker*/) {
    task(ranges.start(range), ranges.end(range));
  });
}

}  // namespace stridewise
