#include "support/random.h"

#include <algorithm>
#include <numeric>

#include "core/shape.h"

namespace stridewise::testing {

PadMode Random::pad_mode() {
  return one_in(2) ? PadMode::constant
                   : pick({PadMode::reflect, PadMode::symmetric, PadMode::edge, PadMode::wrap});
}

Scalar Random::element(DType dtype) {
  return Scalar::from_code(dtype, engine_() >> (64 - element_bits(dtype)));
}

void Random::fill_uniform(const MutableView& view) {
  for_each_index(view.shape(), [&](const Dims& index) {
    view.set(index, static_cast<double>(between(-(1 << 20), 1 << 20)) / (1 << 20));
  });
}

Dims Random::strides(const Dims& shape, bool may_broadcast) {
  if (one_in(2)) {
    return dense_strides(shape, pick({Layout::row_major, Layout::channels_last}));
  }

  Dims order = shape;
  std::iota(order.begin(), order.end(), 0);
  std::reverse(order.begin(), order.end());
  if (one_in(2)) {
    std::shuffle(order.begin(), order.end(), engine_);
  }

  Dims strides = shape;
  int64_t extent = 1;
  for (const int64_t entry : order) {
    const auto axis = static_cast<int>(entry);
    if (shape[axis] == 1) {
      strides[axis] = pick<int64_t>({0, 1, -7, INT64_MAX, INT64_MIN});
    } else if (may_broadcast && one_in(10)) {
      strides[axis] = 0;
    } else {
      const int64_t stride = one_in(4) ? extent * between(1, 3) + between(0, 1) : extent;
      strides[axis] = one_in(5) ? -stride : stride;
      extent = stride * std::max<int64_t>(shape[axis], 1);
    }
  }
  return strides;
}

GuardedView Random::view(const Dims& shape, DType dtype, bool may_broadcast) {
  const Dims view_strides = strides(shape, may_broadcast);
  const bool is_empty = element_count(shape) == 0;
  const Reach reach = is_empty ? Reach{0, -1} : reach_of(shape, view_strides);

  // A spare element first puts a packed view in mid-byte; a spare byte misaligns any other.
  const int64_t offset = -reach.lowest + (one_in(4) ? 1 : 0);
  const int64_t bytes = byte_count(offset + reach.highest + 1, dtype);
  const int64_t spare = one_in(8) ? 1 : 0;

  const GuardedBytes owner(bytes + spare, !one_in(3));
  std::generate(owner.bytes().begin(), owner.bytes().end(),
                [this] { return static_cast<std::byte>(engine_()); });
  return {MutableView(owner.bytes().last(bytes), dtype, shape, view_strides, offset), owner};
}

}  // namespace stridewise::testing
