#include "core/shape.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace stridewise {

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (int axis = 0; axis < dims.size(); ++axis) {
    text += concatenate(axis == 0 ? "" : ", ", dims[axis]);
  }
  return text + "]";
}

int64_t detail::count_unusual_shape(const Dims& shape) {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) {
      fail("shape ", shape, " has a negative size");
    }
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product)) {
      fail("shape ", shape, " is too large: its element count overflows 64 bits");
    }
    empty = empty || size == 0;
  }
  return empty ? 0 : product;
}

int64_t byte_count(const Dims& shape, DType dtype) {
  const std::optional<int64_t> bytes =
      narrow((Wide{element_count(shape)} * element_bits(dtype) + 7) >> 3);
  if (!bytes) {
    fail("shape ", shape, " of ", dtype, " is too large: its size in bytes overflows 64 bits");
  }
  return *bytes;
}

Dims infer_shape(const Dims& requested, int64_t count) {
  Dims shape = requested;
  int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end() && std::count(shape.begin(), shape.end(), -1) == 1) {
    *unknown = 1;
    const int64_t known = element_count(shape);
    *unknown = known == 0 && count == 0 ? -1 : count / std::max<int64_t>(known, 1);
  }

  if (std::count(shape.begin(), shape.end(), -1) > 0) {
    fail("the -1 in shape ", requested, " is ambiguous");
  }
  if (element_count(shape) != count) {
    fail("shape ", requested, " cannot hold exactly ", count, " elements");
  }
  return shape;
}

Dims broadcast_shape(const Dims& first, const Dims& second) {
  const bool first_is_longer = first.size() >= second.size();
  const Dims& shorter = first_is_longer ? second : first;
  Dims shape = first_is_longer ? first : second;
  for (int axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = shape[shape.size() - shorter.size() + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      fail("shapes ", first, " and ", second, " do not broadcast together");
    }
  }
  return shape;
}

Dims dense_strides(const Dims& shape, Layout layout) {
  element_count(shape);

  Dims strides = shape;
  int64_t stride = 1;
  const auto place = [&](int axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  };

  const bool channels_last = layout == Layout::channels_last && shape.size() > 2;
  if (channels_last) {
    place(1);
  }
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (axis != 1 || !channels_last) {
      place(axis);
    }
  }
  return strides;
}

Layout layout_like(const Dims& shape, const Dims& strides) {
  const int rank = shape.size();
  if (rank < 3 || rank > 5 || shape[1] < 2 || strides[1] == 0 || element_count(shape) == 0) {
    return Layout::row_major;
  }

  bool has_pixels = false;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis == 1 || shape[axis] == 1 || strides[axis] == 0) {
      continue;
    }
    if (std::abs(strides[axis]) <= std::abs(strides[1])) {
      return Layout::row_major;
    }
    has_pixels = has_pixels || axis > 1;
  }
  return has_pixels ? Layout::channels_last : Layout::row_major;
}

Reach reach_of(const Dims& shape, const Dims& strides) {
  Reach reach;
  for (int axis = 0; axis < shape.size(); ++axis) {
    int64_t& end = strides[axis] < 0 ? reach.lowest : reach.highest;
    const std::optional<int64_t> moved = narrow(end + Wide{shape[axis] - 1} * strides[axis]);
    if (!moved) {
      fail("shape ", shape, " with strides ", strides, " is too large: offsets overflow 64 bits");
    }
    end = *moved;
  }
  return reach;
}

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail("axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace stridewise
