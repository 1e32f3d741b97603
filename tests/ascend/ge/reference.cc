#include "ascend/ge/reference.h"

namespace stridewise::graph_mode {
namespace {

// -1 if the index lies outside.
int64_t position_of(const Sizes& index, const Sizes& shape) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) {
      return -1;
    }
    position = position * shape[axis] + index[axis];
  }
  return position;
}

}  // namespace

Sizes index_at(int64_t position, const Sizes& shape) {
  Sizes index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

Sizes picked(const Sizes& list, const Sizes& order) {
  Sizes result;
  for (const int64_t axis : order) {
    result.push_back(list[axis]);
  }
  return result;
}

ge::Tensor permuted(const ge::Tensor& x, const Sizes& order) {
  const Sizes from = shape_of(x);
  const Sizes to = picked(from, order);
  const Numbers values = values_of(x);
  Numbers moved(values.size());
  for (int64_t position = 0; position < count_of(from); ++position) {
    moved[position_of(picked(index_at(position, from), order), to)] = values[position];
  }
  return tensor(x.GetTensorDesc().GetDataType(), to, moved);
}

// The large tensor is the input of a forward convolution, and the output of a transposed one.
ge::Tensor Definition::apply(const ge::Tensor& x, const ge::Tensor& w, const Numbers& bias,
                             const Sizes& shape, bool is_transposed) const {
  const Sizes small = is_transposed ? shape_of(x) : shape;
  const Sizes large = is_transposed ? shape : shape_of(x);
  const Sizes filter = shape_of(w);
  const Numbers inputs = values_of(x);
  const Numbers weights = values_of(w);
  const int64_t taps = count_of(filter) / filter[0];

  Numbers sums;
  for (int64_t position = 0; position < count_of(shape); ++position) {
    sums.push_back(bias.empty() ? 0 : bias[index_at(position, shape)[1]]);
  }
  for (int64_t near = 0; near < count_of(small); ++near) {
    const Sizes pixel = index_at(near, small);
    for (int64_t entry = pixel[1] * taps; entry < (pixel[1] + 1) * taps; ++entry) {
      const Sizes tap = index_at(entry, filter);
      Sizes met = {pixel[0], pixel[1] / (filter[0] / groups) * filter[1] + tap[1]};
      for (size_t axis = 2; axis < large.size(); ++axis) {
        met.push_back(pixel[axis] * strides[axis] + tap[axis] * dilations[axis] -
                      pads[2 * (axis - 2)]);
      }

      const int64_t far = position_of(met, large);
      if (!is_transposed) {
        sums[near] += weights[entry] * (far < 0 ? fill : inputs[far]);
      } else if (far >= 0) {
        sums[far] += weights[entry] * inputs[near];
      }
    }
  }

  const ge::DataType type = x.GetTensorDesc().GetDataType();
  return tensor(type == ge::DT_INT8 ? ge::DT_INT32 : type, shape, sums);
}

Call Definition::call(const char* type, const Sizes& order) const {
  return Call(type)
      .with("strides", picked(strides, order))
      .with("dilations", picked(dilations, order))
      .with("pads", pads)
      .with("groups", groups);
}

}  // namespace stridewise::graph_mode
