#include "ops/gradient/pools.h"

#include "ops/compose/loops.h"
#include "ops/index/indices.h"

namespace stridewise {
namespace {

// With windows [0, 2], [2, 4] and [4, 6], input 2 gets the last weight of output 0 and the first of
// output 1.
AxisFilter transposed_axis(const AxisFilter& forward, int64_t size) {
  const auto for_each_tap = [&](const auto& visit) {
    for (int64_t output = 0; output < std::ssize(forward.taps); ++output) {
      for (int64_t tap = 0; tap < forward.taps[output].count; ++tap) {
        visit(forward.taps[output].first + tap, output, tap);
      }
    }
  };

  AxisFilter backward = {.taps = std::vector<Taps>(size), .weights = {}, .weight_stride = size};
  for_each_tap([&](int64_t input, int64_t output, int64_t /*tap*/) {
    Taps& readers = backward.taps[input];
    readers.first = readers.count == 0 ? output : readers.first;
    readers.count = output - readers.first + 1;
  });

  backward.weights.resize(std::max<int64_t>(backward.most_taps(), 1) * size);
  for_each_tap([&](int64_t input, int64_t output, int64_t tap) {
    backward.weights[(output - backward.taps[input].first) * size + input] =
        forward.weight(output, tap);
  });
  return backward;
}

template <class T>
void add_in_planes(const Operands& operands) {
  const Dims& shape = operands.outputs[0].shape();
  const int64_t pixels = size_of_axes(shape, 2, shape.size());
  const int64_t terms = operands.inputs[0].size();
  const int64_t* const indices = input_as<int64_t>(operands, 1);
  for (const int64_t index : std::span(indices, terms)) {
    if (index < -1 || index >= pixels) {
      fail("index ", index, " is out of range for a channel of ", pixels, " elements");
    }
  }

  const int64_t planes = shape[0] * shape[1];
  for_each_item(planes, threads_for(0.2 * planes * pixels + terms), [&](int64_t plane, int) {
    const T* const dy = input_as<T>(operands, 0);
    T* const dx = output_as<T>(operands) + plane * pixels;
    std::fill_n(dx, pixels, 0);
    for (int64_t term = terms / planes * plane; term < terms / planes * (plane + 1); ++term) {
      if (indices[term] >= 0) {
        dx[indices[term]] += dy[term];
      }
    }
  });
}

}  // namespace

SeparableFilter transposed_filter(const SeparableFilter& forward, const Dims& input_shape) {
  check_table_size(*std::ranges::max_element(input_shape), input_shape, DType::float32);
  SeparableFilter backward = {.combine = Combine::sum, .axes = {}};
  for (int axis = 0; axis < input_shape.size(); ++axis) {
    const AxisFilter& given = forward.axes[axis];
    backward.axes.push_back(given.passes_through() ? given
                                                   : transposed_axis(given, input_shape[axis]));
  }
  return backward;
}

Placeholder add_at_maxima(Composer& composer, const Placeholder& dy, const Placeholder& indices,
                          const Dims& input_shape) {
  expect_shape(indices, dy.shape, "indices");
  const DType dtype = real_type(dy, "dy");
  const Placeholder dx = composer.temporary(dtype, input_shape);
  composer.add_step(dtype == DType::float32 ? add_in_planes<float> : add_in_planes<double>,
                    {composer.dense(dy, dtype), dense_integers(composer, indices, "indices")},
                    {dx});
  return dx;
}

}  // namespace stridewise
