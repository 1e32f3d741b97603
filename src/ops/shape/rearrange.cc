#include "ops/shape/rearrange.h"

#include <cstring>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "ops/elementwise/elements.h"
#include "ops/elementwise/walk.h"
#include "ops/pad/pad.h"
#include "ops/pad/plan.h"

namespace stridewise {
namespace {

int64_t checked_size(Wide size) {
  if (!narrow(size)) {
    fail("the output is too large: a size overflows 64 bits");
  }
  return static_cast<int64_t>(size);
}

// Drops `count` entries, starting at `first`.
Dims without(const Dims& dims, int first, int count) {
  Dims rest;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (axis < first || axis >= first + count) {
      rest.push_back(dims[axis]);
    }
  }
  return rest;
}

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

int64_t checked_index(int64_t index, int axis, int64_t size) {
  if (index < -size || index >= size) {
    fail("index ", index, " is out of range for axis ", axis, " of size ", size);
  }
  return index < 0 ? index + size : index;
}

// Calls `visit(place, block)` for blocks of indices that follow one another along the last axis,
// once each has been checked and counted from the start.
template <class Visit>
void for_each_index_block(const View& indices, int axis, int64_t size, const Visit& visit) {
  constexpr int64_t block_size = 512;
  const RowConverter reader(indices.dtype(), DType::int64);
  Dims blocks = indices.shape();
  blocks.back() = divide_up(blocks.back(), block_size);

  for_each_index(blocks, [&](Dims place) {
    place.back() *= block_size;
    int64_t numbers[block_size];
    const std::span block(numbers, std::min(block_size, indices.shape().back() - place.back()));
    reader.load({indices.storage().data(), indices.offset_of(place)}, indices.strides().back(),
                numbers, std::ssize(block));
    for (int64_t& index : block) {
      index = checked_index(index, axis, size);
    }
    visit(place, block);
  });
}

template <int Bytes>
void pick(Place source, int64_t source_stride, std::span<const int64_t> indices, Place destination,
          int64_t destination_stride) {
  for (int64_t entry = 0; entry < std::ssize(indices); ++entry) {
    std::memcpy((destination + entry * destination_stride).address(Bytes),
                (source + indices[entry] * source_stride).address(Bytes), Bytes);
  }
}

// Whether there are rows of indices to pick along, and no contiguous slabs to copy instead.
bool suits_picking(const View& x, const View& indices, int axis) {
  constexpr int64_t shortest_row = 8;
  const PerAxis<int> axes = axes_by_stride(x.shape(), x.strides());
  return !is_packed(x.dtype()) && x.size() > 0 && !axes.empty() && axes[0] == axis &&
         indices.rank() > 0 && indices.shape().back() >= shortest_row;
}

void gather_by_picking(const MutableView& out, const View& x, const View& indices, int axis) {
  const int64_t size = x.shape()[axis];
  for_each_index_block(indices, axis, size, [](const Dims&, std::span<const int64_t>) {});

  const int64_t bytes = element_bytes(x.dtype());
  const auto pick_row = bytes == 1   ? pick<1>
                        : bytes == 2 ? pick<2>
                        : bytes == 4 ? pick<4>
                                     : pick<8>;
  const int64_t out_stride = out.strides()[axis + indices.rank() - 1];
  Dims lines = x.shape();
  lines[axis] = 1;

  for_each_index_block(indices, axis, size, [&](const Dims& place, std::span<const int64_t> block) {
    for_each_index(lines, [&](const Dims& line) {
      const Dims at = spliced(line, axis, place);
      pick_row({x.storage().data(), x.offset_of(line)}, x.strides()[axis], block,
               {out.storage().data(), out.offset_of(at)}, out_stride);
    });
  });
}

void check_blocks(const Dims& shape, const PixelBlocks& blocks) {
  if (shape.size() != 4) {
    fail("the input must have rank 4, as [N, C, H, W]; got shape ", shape);
  }
  if (blocks.size < 1) {
    fail("the block size must be at least 1, got ", blocks.size);
  }
}

// The next two give both forms the axes [N, C, H, block row, W, block column]. They only split
// axes, which any strides allow.

template <class AnyView>
AnyView blocks_in_space(const AnyView& wide, int64_t size) {
  const Dims& shape = wide.shape();
  return wide.reshape({shape[0], shape[1], shape[2] / size, size, shape[3] / size, size});
}

template <class AnyView>
AnyView blocks_in_depth(const AnyView& deep, const PixelBlocks& blocks) {
  const Dims& shape = deep.shape();
  if (blocks.channel_major) {
    return deep.reshape({shape[0], -1, blocks.size, blocks.size, shape[2], shape[3]})
        .permute({0, 1, 4, 2, 5, 3});
  }
  return deep.reshape({shape[0], blocks.size, blocks.size, -1, shape[2], shape[3]})
      .permute({0, 3, 4, 1, 5, 2});
}

}  // namespace

void fill_into(const MutableView& out, const Scalar& element) {
  const uint64_t code = element.code();
  copy_unchecked(out, View::from_pointer(&code, out.dtype(), {}).broadcast_to(out.shape()));
}

Dims concatenated_shape(std::span<const TensorSpec> parts, int axis) {
  const TensorSpec& first = parts.front();
  Dims shape = first.shape;
  for (const TensorSpec& part : parts.subspan(1)) {
    if (part.dtype != first.dtype) {
      fail("the inputs must have one type, got ", first.dtype, " and ", part.dtype);
    }
    if (part.rank() != first.rank() || without(part.shape, axis, 1) != without(shape, axis, 1)) {
      fail("shapes ", first.shape, " and ", part.shape, " may differ only on axis ", axis);
    }
    shape[axis] = checked_size(Wide{shape[axis]} + part.shape[axis]);
  }
  return shape;
}

void concatenate_into(const MutableView& out, std::span<const View> parts, int axis) {
  int64_t start = 0;
  for (const View& part : parts) {
    const int64_t stop = start + part.shape()[axis];
    if (const MutableView place = out.slice(axis, {start, stop}); place.data() != part.data()) {
      copy_unchecked(place, part);
    }
    start = stop;
  }
}

Dims tiled_shape(const Dims& shape, const Dims& repeats) {
  if (repeats.size() != shape.size()) {
    fail("repeats must have one entry for each axis of shape ", shape, ", got ", repeats);
  }

  Dims tiled;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis] < 0) {
      fail("repeats must not be negative, got ", repeats);
    }
    tiled.push_back(checked_size(Wide{shape[axis]} * repeats[axis]));
  }
  return tiled;
}

void tile_into(const MutableView& out, const View& x) {
  Pads pads;
  for (int axis = 0; axis < x.rank(); ++axis) {
    pads.push_back({0, out.shape()[axis] - x.shape()[axis]});
  }
  pad_unchecked(out, x, pads, {.mode = PadMode::wrap});
}

Dims gathered_shape(const Dims& shape, const TensorSpec& indices, int axis) {
  if (indices.dtype != DType::int32 && indices.dtype != DType::int64) {
    fail("indices must have type int32 or int64, got ", indices.dtype);
  }

  return spliced(shape, axis, indices.shape);
}

View select(const View& x, int axis, int64_t index) {
  const int64_t start = checked_index(index, axis, x.shape()[axis]);
  return x.slice(axis, {start, start + 1}).reshape(without(x.shape(), axis, 1));
}

void gather_into(const MutableView& out, const View& x, const View& indices, int axis) {
  if (suits_picking(x, indices, axis)) {
    gather_by_picking(out, x, indices, axis);
    return;
  }

  const auto index_at = [&](const Dims& place) {
    return checked_index(indices.at(place).as<int64_t>(), axis, x.shape()[axis]);
  };
  for_each_index(indices.shape(), index_at);
  if (out.size() == 0) {
    return;
  }

  // Every index copies a slab of the same form, so one plan serves them all.
  const TensorSpec from = {x.dtype(), without(x.shape(), axis, 1), without(x.strides(), axis, 1)};
  const TensorSpec to = {x.dtype(), from.shape, without(out.strides(), axis, indices.rank())};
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

Dims depth_to_space_shape(const Dims& shape, const PixelBlocks& blocks) {
  check_blocks(shape, blocks);
  const int64_t area = checked_size(Wide{blocks.size} * blocks.size);
  if (shape[1] % area != 0) {
    fail("the square of the block size ", blocks.size, " must divide the channels of shape ",
         shape);
  }
  return {shape[0], shape[1] / area, checked_size(Wide{shape[2]} * blocks.size),
          checked_size(Wide{shape[3]} * blocks.size)};
}

void depth_to_space_into(const MutableView& out, const View& x, const PixelBlocks& blocks) {
  if (out.size() > 0) {
    copy_unchecked(blocks_in_space(out, blocks.size), blocks_in_depth(x, blocks));
  }
}

Dims space_to_depth_shape(const Dims& shape, const PixelBlocks& blocks) {
  check_blocks(shape, blocks);
  if (shape[2] % blocks.size != 0 || shape[3] % blocks.size != 0) {
    fail("the block size ", blocks.size, " must divide the height and width of shape ", shape);
  }
  const int64_t area = checked_size(Wide{blocks.size} * blocks.size);
  return {shape[0], checked_size(Wide{shape[1]} * area), shape[2] / blocks.size,
          shape[3] / blocks.size};
}

void space_to_depth_into(const MutableView& out, const View& x, const PixelBlocks& blocks) {
  if (out.size() > 0) {
    copy_unchecked(blocks_in_depth(out, blocks), blocks_in_space(x, blocks.size));
  }
}

}  // namespace stridewise
