#include "ops/index/take.h"

#include <cstring>

#include "ops/compose/loops.h"
#include "ops/index/indices.h"
#include "ops/pad/plan.h"

namespace stridewise {
namespace {

// Puts `entries` in the place of the one at `axis`.
Dims spliced(const Dims& dims, int axis, const Dims& entries) {
  Dims result(dims.begin(), dims.begin() + axis);
  for (const int64_t entry : entries) {
    result.push_back(entry);
  }
  for (int later = axis + 1; later < dims.size(); ++later) {
    result.push_back(dims[later]);
  }
  return result;
}

enum class Way : uint8_t { gather, scatter };

// Copies runs of `bytes` bytes, which is `Bytes` unless that is 0. Strides count bytes.
template <Way Direction, int Bytes>
void pick(std::byte* x, int64_t x_stride, std::span<const int64_t> indices, std::byte* slabs,
          int64_t slab_stride, int64_t bytes) {
  for (int64_t entry = 0; entry < std::ssize(indices); ++entry) {
    std::byte* const picked = x + indices[entry] * x_stride;
    std::byte* const listed = slabs + entry * slab_stride;
    std::memcpy(Direction == Way::gather ? listed : picked,
                Direction == Way::gather ? picked : listed, Bytes != 0 ? Bytes : bytes);
  }
}

// Copies a block of indices at a time, for one line of the other axes after another. A line is one
// element, or a run of them where both tensors are contiguous.
template <Way Direction>
class Picking {
 public:
  Picking(const View& slabs, const View& x, const View& indices, int axis)
      : slabs_(slabs),
        x_(x),
        indices_(indices),
        axis_(axis),
        lines_(lines_of(slabs, x, indices.rank(), axis)) {
    const TileWalk::Axis& columns = lines_.columns();
    run_ = columns.strides[0] == 1 && columns.strides[1] == 1 ? columns.size : 1;
    lines_.set_tile_size(1, run_);
  }

  /// Otherwise the pad engine does better, with a whole slab for each index.
  bool suits() const {
    constexpr int64_t shortest_row = 8;
    constexpr int64_t largest_slab = 4096;
    const PerAxis<int> axes = axes_by_stride(x_.shape(), x_.strides());
    const bool is_along_rows = !axes.empty() && axes[0] == axis_;
    return !is_packed(x_.dtype()) && slabs_.size() > 0 && indices_.rank() > 0 &&
           (lines_.size() <= largest_slab ||
            (is_along_rows && indices_.shape().back() >= shortest_row));
  }

  void run() const {
    const int64_t row_length = indices_.shape().back();
    const int64_t blocks = indices_.size() / row_length * divide_up(row_length, block_size);
    for (int64_t number = 0; number < blocks; ++number) {
      Block block;
      for (const int64_t index : load(number, block)) {
        checked_index(index, axis_, x_.shape()[axis_]);
      }
    }

    const int64_t ranges = divide_up(lines_.tile_count(), lines_together);
    const double picks = static_cast<double>(indices_.size()) * lines_.tile_count();

    // Blocks that write the same slab must take turns.
    const int64_t parts = Direction == Way::gather ? blocks : 1;
    for_each_item(ranges * parts, threads_for(picks * (1 + 0.2 * run_)), [&](int64_t task, int) {
      const int64_t first = task / parts * lines_together;
      for (int64_t number = task % parts; number < blocks; number += parts) {
        pick_lines(number, first, std::min(first + lines_together, lines_.tile_count()));
      }
    });
  }

 private:
  static constexpr int64_t block_size = 256;
  static constexpr int64_t lines_together = 32;

  struct Block {
    int64_t slab_offset = 0;
    int64_t indices[block_size];
  };

  static TileWalk lines_of(const View& slabs, const View& x, int index_rank, int axis) {
    const Dims strides[] = {without_axes(slabs.strides(), axis, index_rank),
                            without_axes(x.strides(), axis, 1)};
    return {without_axes(x.shape(), axis, 1), strides};
  }

  // A block follows the last axis of the indices.
  std::span<int64_t> load(int64_t number, Block& block) const {
    const int last = indices_.rank() - 1;
    Place first = indices_;
    int64_t count = 0;
    for (int axis = last; axis >= 0; --axis) {
      const int64_t step = axis == last ? block_size : 1;
      const int64_t steps = divide_up(indices_.shape()[axis], step);
      const int64_t position = number % steps * step;
      number /= steps;
      count = axis == last ? std::min(step, indices_.shape()[axis] - position) : count;
      first = first + position * indices_.strides()[axis];
      block.slab_offset += position * slabs_.strides()[axis_ + axis];
    }
    RowConverter(indices_.dtype(), DType::int64)
        .load(first, indices_.strides()[last], block.indices, count);
    return {block.indices, static_cast<size_t>(count)};
  }

  void pick_lines(int64_t number, int64_t first, int64_t last) const {
    Block block;
    const std::span<int64_t> indices = load(number, block);
    for (int64_t& index : indices) {
      index = from_start(index, x_.shape()[axis_]);
    }

    const int64_t unit = element_bytes(x_.dtype());
    const int64_t bytes = run_ * unit;
    const auto pick_line = bytes == 1    ? pick<Direction, 1>
                           : bytes == 2  ? pick<Direction, 2>
                           : bytes == 4  ? pick<Direction, 4>
                           : bytes == 8  ? pick<Direction, 8>
                           : bytes == 16 ? pick<Direction, 16>
                                         : pick<Direction, 0>;
    const int64_t x_stride = TensorSpec::of(x_).used_stride(axis_) * unit;
    const int64_t slab_stride =
        TensorSpec::of(slabs_).used_stride(axis_ + indices_.rank() - 1) * unit;
    const Place x = x_;
    const Place slabs = slabs_;
    lines_.visit(first, last, [&](const TileWalk::Tile& line) {
      pick_line((x + line.offsets[1]).address(unit), x_stride, indices,
                (slabs + block.slab_offset + line.offsets[0]).address(unit), slab_stride, bytes);
    });
  }

  const View& slabs_;
  const View& x_;
  const View& indices_;
  int axis_;
  TileWalk lines_;  // Over the slabs and the data.
  int64_t run_;
};

template <Way Direction>
void copy_slabs(const View& slabs, const View& x, const View& indices, int axis) {
  if (const Picking<Direction> picking(slabs, x, indices, axis); picking.suits()) {
    return picking.run();
  }

  const auto index_at = [&](const Dims& place) {
    return checked_index(indices.at(place).as<int64_t>(), axis, x.shape()[axis]);
  };
  for_each_index(indices.shape(), index_at);
  if (slabs.size() == 0) {
    return;
  }

  // Every index copies a slab of the same form, so one plan serves them all.
  const TensorSpec picked = {x.dtype(), without_axes(x.shape(), axis, 1),
                             without_axes(x.strides(), axis, 1)};
  const TensorSpec listed = {x.dtype(), picked.shape,
                             without_axes(slabs.strides(), axis, indices.rank())};
  constexpr bool gathers = Direction == Way::gather;
  const PadPlan copy(gathers ? picked : listed, gathers ? listed : picked,
                     Pads::repeated(picked.rank(), 0), PadMode::constant,
                     Scalar::from_code(x.dtype(), 0));

  for_each_index(indices.shape(), [&](const Dims& place) {
    int64_t position = 0;
    for (int number = 0; number < place.size(); ++number) {
      position += place[number] * slabs.strides()[axis + number];
    }
    const MutableView in_x = view_in(x, {picked, 0, index_at(place) * x.strides()[axis]});
    const MutableView in_list = view_in(slabs, {listed, 0, position});
    copy.run(gathers ? in_x : in_list, gathers ? in_list : in_x);
  });
}

}  // namespace

Dims gathered_shape(const Dims& shape, const TensorSpec& indices, int axis) {
  if (indices.dtype != DType::int32 && indices.dtype != DType::int64) {
    fail("indices must have type int32 or int64, got ", indices.dtype);
  }

  return spliced(shape, axis, indices.shape);
}

View select(const View& x, int axis, int64_t index) {
  const int64_t start = checked_index(index, axis, x.shape()[axis]);
  return x.slice(axis, {start, start + 1}).reshape(without_axes(x.shape(), axis, 1));
}

void gather_into(const MutableView& out, const View& x, const View& indices, int axis) {
  copy_slabs<Way::gather>(out, x, indices, axis);
}

void scatter_into(const MutableView& x, const View& slabs, const View& indices, int axis) {
  copy_slabs<Way::scatter>(slabs, x, indices, axis);
}

}  // namespace stridewise
