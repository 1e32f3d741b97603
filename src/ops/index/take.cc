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

// Copies runs of `bytes` bytes, which is `Bytes` unless that is 0. Strides count bytes.
template <int Bytes>
void pick(const std::byte* source, int64_t source_stride, std::span<const int64_t> indices,
          std::byte* destination, int64_t destination_stride, int64_t bytes) {
  for (int64_t entry = 0; entry < std::ssize(indices); ++entry) {
    std::memcpy(destination + entry * destination_stride, source + indices[entry] * source_stride,
                Bytes != 0 ? Bytes : bytes);
  }
}

// Gathers a block of indices at a time, for one line of the other axes after another. A line is one
// element, or a run of them where both tensors are contiguous.
class Picking {
 public:
  Picking(const MutableView& out, const View& x, const View& indices, int axis)
      : out_(out),
        x_(x),
        indices_(indices),
        axis_(axis),
        lines_(lines_of(out, x, indices.rank(), axis)) {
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
    return !is_packed(x_.dtype()) && out_.size() > 0 && indices_.rank() > 0 &&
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
    for_each_item(ranges * blocks, threads_for(picks * (1 + 0.2 * run_)), [&](int64_t task, int) {
      const int64_t first = task / blocks * lines_together;
      pick_lines(task % blocks, first, std::min(first + lines_together, lines_.tile_count()));
    });
  }

 private:
  static constexpr int64_t block_size = 256;
  static constexpr int64_t lines_together = 32;

  struct Block {
    int64_t out_offset = 0;
    int64_t indices[block_size];
  };

  static TileWalk lines_of(const View& out, const View& x, int index_rank, int axis) {
    const Dims strides[] = {without_axes(out.strides(), axis, index_rank),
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
      block.out_offset += position * out_.strides()[axis_ + axis];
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
    const auto pick_line = bytes == 1    ? pick<1>
                           : bytes == 2  ? pick<2>
                           : bytes == 4  ? pick<4>
                           : bytes == 8  ? pick<8>
                           : bytes == 16 ? pick<16>
                                         : pick<0>;
    const int64_t x_stride = TensorSpec::of(x_).used_stride(axis_) * unit;
    const int64_t out_stride = TensorSpec::of(out_).used_stride(axis_ + indices_.rank() - 1) * unit;
    lines_.visit(first, last, [&](const TileWalk::Tile& line) {
      pick_line((Place(x_) + line.offsets[1]).address(unit), x_stride, indices,
                (Place(out_) + block.out_offset + line.offsets[0]).address(unit), out_stride,
                bytes);
    });
  }

  const MutableView& out_;
  const View& x_;
  const View& indices_;
  int axis_;
  TileWalk lines_;  // Over the output and the data.
  int64_t run_;
};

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
  if (const Picking picking(out, x, indices, axis); picking.suits()) {
    return picking.run();
  }

  const auto index_at = [&](const Dims& place) {
    return checked_index(indices.at(place).as<int64_t>(), axis, x.shape()[axis]);
  };
  for_each_index(indices.shape(), index_at);
  if (out.size() == 0) {
    return;
  }

  // Every index copies a slab of the same form, so one plan serves them all.
  const TensorSpec from = {x.dtype(), without_axes(x.shape(), axis, 1),
                           without_axes(x.strides(), axis, 1)};
  const TensorSpec to = {x.dtype(), from.shape, without_axes(out.strides(), axis, indices.rank())};
  const PadPlan copy(from, to, Pads::repeated(from.rank(), 0), PadMode::constant,
                     Scalar::from_code(x.dtype(), 0));

  for_each_index(indices.shape(), [&](const Dims& place) {
    const int64_t source = x.offset() + index_at(place) * x.strides()[axis];
    int64_t destination = out.offset();
    for (int number = 0; number < place.size(); ++number) {
      destination += place[number] * out.strides()[axis + number];
    }
    copy.run(View(x.storage(), from.dtype, from.shape, from.strides, source),
             MutableView(out.storage(), to.dtype, to.shape, to.strides, destination));
  });
}

}  // namespace stridewise
