#include "ops/shape/rules.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/shape.h"

namespace stridewise {
namespace {

bool contains(const Dims& axes, int axis) {
  return std::find(axes.begin(), axes.end(), axis) != axes.end();
}

}  // namespace

Dims distinct_axes(const Dims& axes, int rank) {
  Dims distinct;
  for (const int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    if (contains(distinct, axis)) {
      fail("axes ", axes, " name axis ", axis, " twice");
    }
    distinct.push_back(axis);
  }
  return distinct;
}

Dims all_axes(int rank) {
  Dims axes;
  while (axes.size() < rank) {
    axes.push_back(axes.size());
  }
  return axes;
}

Dims channels_last_order(int rank) {
  Dims order = all_axes(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Dims order_with_last(int axis, int rank) {
  Dims order = all_axes(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

Dims without_axes(const Dims& dims, int first, int count) {
  Dims rest;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (axis < first || axis >= first + count) {
      rest.push_back(dims[axis]);
    }
  }
  return rest;
}

Dims permuted(const Dims& list, const Dims& order) {
  Dims moved;
  for (const int64_t axis : order) {
    moved.push_back(list[axis]);
  }
  return moved;
}

Dims inverse_order(const Dims& order) {
  Dims undone = order;
  for (int axis = 0; axis < order.size(); ++axis) {
    undone[order[axis]] = axis;
  }
  return undone;
}

Dims reshaped_shape(const Dims& shape, const Dims& requested, bool allow_zero) {
  Dims sizes = requested;
  for (int axis = 0; axis < sizes.size() && !allow_zero; ++axis) {
    if (sizes[axis] != 0) {
      continue;
    }
    if (axis >= shape.size()) {
      fail("the 0 in shape ", requested, " copies axis ", axis, ", which shape ", shape, " lacks");
    }
    sizes[axis] = shape[axis];
  }
  return infer_shape(sizes, element_count(shape));
}

Dims flattened_shape(const Dims& shape, int64_t axis) {
  const int cut = axis == shape.size() ? shape.size() : normalize_axis(axis, shape.size());
  return {element_count(Dims(shape.begin(), shape.begin() + cut)),
          element_count(Dims(shape.begin() + cut, shape.end()))};
}

Dims squeezed_shape(const Dims& shape, const Dims& axes) {
  const Dims named = distinct_axes(axes, shape.size());
  Dims result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool dropped = named.empty() ? shape[axis] == 1 : contains(named, axis);
    if (!dropped) {
      result.push_back(shape[axis]);
    } else if (shape[axis] != 1) {
      fail("axis ", axis, " of shape ", shape, " must have size 1 to be squeezed");
    }
  }
  return result;
}

Dims unsqueezed_shape(const Dims& shape, const Dims& axes) {
  const int rank = shape.size() + axes.size();
  const Dims added = distinct_axes(axes, rank);
  Dims result;
  for (int axis = 0, old_axis = 0; axis < rank; ++axis) {
    result.push_back(contains(added, axis) ? 1 : shape[old_axis++]);
  }
  return result;
}

Pads centring_pads(const Dims& shape, const Dims& axes, const Dims& sizes) {
  if (sizes.size() != axes.size()) {
    fail("shape must have an entry for each of the axes ", axes, ", got ", sizes);
  }
  element_count(sizes);

  Pads pads = Pads::repeated(shape.size(), 0);
  const int64_t* size = sizes.begin();
  for (const int64_t axis : distinct_axes(axes, shape.size())) {
    const int64_t growth = *size++ - shape[axis];
    pads[axis] = {growth / 2, growth - growth / 2};
  }
  return pads;
}

std::vector<Slice> split_by_sizes(int64_t size, std::span<const int64_t> sizes) {
  std::vector<Slice> pieces;
  int64_t start = 0;
  for (const int64_t piece : sizes) {
    if (piece < 0 || piece > size - start) {
      fail("a piece of size ", piece, " does not fit the ", size - start,
           " elements left of an axis of size ", size);
    }
    pieces.push_back({start, start + piece});
    start += piece;
  }

  if (start != size) {
    fail("the pieces' sizes must add up to the axis's ", size, ", got ", start);
  }
  return pieces;
}

std::vector<Slice> split_evenly(int64_t size, int64_t count) {
  if (count < 1 || Wide{divide_up(size, count)} * (count - 1) > size) {
    fail("an axis of size ", size, " cannot be split evenly into ", count, " pieces");
  }

  std::vector<int64_t> sizes(count, divide_up(size, count));
  sizes.back() = size - sizes.front() * (count - 1);
  return split_by_sizes(size, sizes);
}

}  // namespace stridewise
