#include "ops/shape/rearrange.h"

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ops/pad/pad.h"
#include "ops/shape/rules.h"

namespace stridewise {
namespace {

int64_t checked_size(Wide size) {
  if (!narrow(size)) {
    fail("the output is too large: a size overflows 64 bits");
  }
  return static_cast<int64_t>(size);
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

void copy_bits_into(const MutableView& out, const View& x) {
  copy_unchecked(out, View(x.storage(), out.dtype(), x.shape(), x.strides(), x.offset()));
}

Dims concatenated_shape(std::span<const TensorSpec> parts, int axis) {
  const TensorSpec& first = parts.front();
  Dims shape = first.shape;
  for (const TensorSpec& part : parts.subspan(1)) {
    if (part.dtype != first.dtype) {
      fail("the inputs must have one type, got ", first.dtype, " and ", part.dtype);
    }
    if (part.rank() != first.rank() ||
        without_axes(part.shape, axis, 1) != without_axes(shape, axis, 1)) {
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
