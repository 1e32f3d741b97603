#include <vector>

#include "core/dtype.h"
#include "ops/index/take.h"
#include "ops/shape/range.h"
#include "ops/shape/rearrange.h"
#include "ops/shape/rules.h"
#include "ops/shape/unfold.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

// Checks that `write` gives each element of a random output what `element` says.
template <class Write, class Element>
void expect_elements(Random& random, const Dims& shape, DType dtype, const Write& write,
                     const Element& element) {
  const Tensor expected = Tensor::empty(shape, dtype);
  for_each_index(shape, [&](const Dims& index) { expected.set(index, element(index)); });

  const GuardedView out = random.output(shape, dtype);
  const std::vector<std::byte> before = storage_of(out);
  write(out);
  EXPECT_TRUE(wrote_exactly(out, expected, before));
}

// Every type, eight times over.
template <class Body>
void for_each_case(const Body& body) {
  for (int seed = 0; seed < 8 * dtype_count; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    body(random, static_cast<DType>(seed % dtype_count));
  }
}

Dims small_shape(Random& random, int64_t rank) {
  Dims shape;
  while (shape.size() < rank) {
    shape.push_back(random.one_in(20) ? 0 : random.between(1, 4));
  }
  return shape;
}

class Rearrange : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Rearrange);

TEST_P(Rearrange, Fills) {
  for_each_case([](Random& random, DType dtype) {
    const Scalar element = random.element(dtype);
    expect_elements(
        random, small_shape(random, random.between(0, 3)), dtype,
        [&](const MutableView& out) { fill_into(out, element); },
        [&](const Dims&) { return element; });
  });
}

TEST_P(Rearrange, Concatenates) {
  for_each_case([](Random& random, DType dtype) {
    Dims shape = small_shape(random, random.between(1, 4));
    const auto axis = static_cast<int>(random.between(0, shape.size() - 1));
    const GuardedView first = random.input(shape, dtype);
    shape[axis] = random.between(0, 5);
    const GuardedView second = random.input(shape, dtype);
    shape[axis] += first.shape()[axis];

    const std::vector<View> parts = {first, second};
    ASSERT_EQ(concatenated_shape({{TensorSpec::of(first), TensorSpec::of(second)}}, axis), shape);
    expect_elements(
        random, shape, dtype, [&](const MutableView& out) { concatenate_into(out, parts, axis); },
        [&](Dims index) {
          if (index[axis] < first.shape()[axis]) {
            return first.at(index);
          }
          index[axis] -= first.shape()[axis];
          return second.at(index);
        });
  });
}

TEST_P(Rearrange, Tiles) {
  for_each_case([](Random& random, DType dtype) {
    const GuardedView x = random.input(small_shape(random, random.between(0, 3)), dtype);
    expect_elements(
        random, tiled_shape(x.shape(), small_shape(random, x.rank())), dtype,
        [&](const MutableView& out) { tile_into(out, x); },
        [&](Dims index) {
          for (int axis = 0; axis < x.rank(); ++axis) {
            index[axis] %= x.shape()[axis];
          }
          return x.at(index);
        });
  });
}

TEST_P(Rearrange, Gathers) {
  for_each_case([](Random& random, DType dtype) {
    const GuardedView x = random.input({random.between(0, 3), 5, random.between(1, 3)}, dtype);
    Dims shape = small_shape(random, 2);

    // Long rows of indices take another path, a block at a time.
    if (random.one_in(2)) {
      shape.back() = random.one_in(10) ? 600 : 9;
    }
    const GuardedView indices = random.input(shape, random.pick({DType::int32, DType::int64}));
    for_each_index(indices.shape(),
                   [&](const Dims& place) { indices.set(place, random.between(-5, 4)); });
    expect_elements(
        random, gathered_shape(x.shape(), TensorSpec::of(indices), 1), dtype,
        [&](const MutableView& out) { gather_into(out, x, indices, 1); },
        [&](const Dims& at) {
          return x.at({at[0], (indices.at({at[1], at[2]}).as<int64_t>() + 5) % 5, at[3]});
        });
  });
}

TEST_P(Rearrange, MovesBlocksBetweenDepthAndSpace) {
  for_each_case([](Random& random, DType dtype) {
    const PixelBlocks blocks = {random.between(1, 3), random.one_in(2)};
    const int64_t size = blocks.size;
    const Dims cells = small_shape(random, 4);
    const Dims deep = {cells[0], cells[1] * size * size, cells[2], cells[3]};
    const Dims wide = {cells[0], cells[1], cells[2] * size, cells[3] * size};
    ASSERT_EQ(depth_to_space_shape(deep, blocks), wide);
    ASSERT_EQ(space_to_depth_shape(wide, blocks), deep);

    const GuardedView x = random.input(deep, dtype);
    const auto spread = [&](const Dims& at) {
      const int64_t cell = at[2] % size * size + at[3] % size;
      const int64_t channel =
          blocks.channel_major ? at[1] * size * size + cell : cell * cells[1] + at[1];
      return x.at({at[0], channel, at[2] / size, at[3] / size});
    };
    expect_elements(
        random, wide, dtype, [&](const MutableView& out) { depth_to_space_into(out, x, blocks); },
        spread);

    const GuardedView y = random.output(wide, dtype);
    for_each_index(wide, [&](const Dims& at) { y.set(at, spread(at)); });
    expect_elements(
        random, deep, dtype, [&](const MutableView& out) { space_to_depth_into(out, y, blocks); },
        [&](const Dims& at) { return x.at(at); });
  });
}

TEST(Gather, ABadIndexLeavesTheOutputAlone) {
  const Tensor out = Tensor::of({7, 7});
  EXPECT_REFUSED(gather_into(out, Tensor::of({1, 2, 3}), Tensor::of({0, 3}), 0), "index 3");
  EXPECT_EQ(to_string(out), "[7, 7]");

  const Tensor indices = Tensor::full(600, 0, DType::int64);
  const Tensor row = Tensor::full(600, 7, DType::int32);
  indices.set(599, -4);
  EXPECT_REFUSED(gather_into(row, Tensor::of({1, 2, 3}), indices, 0), "index -4");
  EXPECT_EQ(row.at(0).as<int>(), 7);
}

TEST(Gather, OneIndexIsAView) {
  const Tensor x = Tensor::of({1, 2, 3, 4, 5, 6}).reshape({2, 3});
  EXPECT_EQ(to_string(select(x, 1, -1)), "[3, 6]");
  EXPECT_REFUSED(select(x, 0, -3), "index -3");
}

TEST(ShapeRules, GiveShapes) {
  EXPECT_EQ(reshaped_shape({2, 3, 4}, {0, -1}, false), Dims({2, 12}));
  EXPECT_EQ(reshaped_shape({2, 0}, {0, 5}, true), Dims({0, 5}));
  EXPECT_EQ(flattened_shape({2, 3, 4}, -1), Dims({6, 4}));
  EXPECT_EQ(flattened_shape({2, 3, 4}, 3), Dims({24, 1}));
  EXPECT_EQ(squeezed_shape({1, 3, 1}, {}), Dims(3));
  EXPECT_EQ(squeezed_shape({1, 3, 1}, -1), Dims({1, 3}));
  EXPECT_EQ(unsqueezed_shape({2, 3}, {-1, 1}), Dims({2, 1, 3, 1}));
  EXPECT_EQ(split_evenly(7, 3)[2].start, 6);
}

TEST(ShapeRules, RefuseBadArguments) {
  const TensorSpec matrix = TensorSpec::dense(DType::int8, {2, 3});
  const TensorSpec other = TensorSpec::dense(DType::int8, {3, 4});
  EXPECT_REFUSED(reshaped_shape(6, {6, 0}, false), "lacks");
  EXPECT_REFUSED(reshaped_shape(6, {4, -1}, false), "cannot hold");
  EXPECT_REFUSED(squeezed_shape({1, 3}, 1), "size 1");
  EXPECT_REFUSED(unsqueezed_shape(3, {0, -3}), "twice");
  EXPECT_REFUSED(split_by_sizes(5, {{2, 2}}), "add up");
  EXPECT_REFUSED(split_by_sizes(5, {{-1, 6}}), "does not fit");
  EXPECT_REFUSED(split_evenly(5, 4), "evenly");
  EXPECT_REFUSED(concatenated_shape({{matrix, other}}, 0), "differ only");
  EXPECT_REFUSED(tiled_shape(4, INT64_MAX), "too large");
  EXPECT_REFUSED(depth_to_space_shape({1, 6, 1, 1}, {.size = 2}), "divide");
  EXPECT_REFUSED(space_to_depth_shape({1, 1, 2, 2}, {.size = 0}), "at least 1");
}

std::string range(const Scalar& start, const Scalar& limit, const Scalar& delta) {
  const NumberRange numbers(start, limit, delta);
  const Tensor out = Tensor::empty(numbers.size(), start.dtype());
  numbers.write(out);
  return to_string(out);
}

TEST(Range, StopsBeforeTheLimit) {
  EXPECT_EQ(range(10, 4, -2), "[10, 8, 6]");
  EXPECT_EQ(range(4, 10, -2), "[]");
  EXPECT_EQ(range(1.0F, 2.25F, 0.5F), "[1, 1.5, 2]");
  EXPECT_EQ(range(INT64_MIN, INT64_MAX, INT64_MAX),
            "[-9223372036854775808, -1, 9223372036854775806]");
  EXPECT_REFUSED(range(0, 1, 0), "delta");
  EXPECT_REFUSED(range(0.0, 1e300, 1.0), "counted");
}

TEST(Unfold, CopiesEachTapOfEachWindow) {
  for (int seed = 0; seed < 4 * dtype_count; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto pair = [&](int64_t lowest, int64_t highest) {
      return Dims{random.between(lowest, highest), random.between(lowest, highest)};
    };
    const Dims kernel = pair(1, 3);
    const Dims strides = pair(1, 6);
    const Dims dilations = pair(1, 2);
    const Dims pads = pair(0, 6);
    const auto dtype = static_cast<DType>(seed % dtype_count);
    const GuardedView x = random.input({2, 2, 5, 6}, dtype);

    const auto outputs = [&](int axis) {
      const int64_t span = dilations[axis] * (kernel[axis] - 1) + 1;
      return (x.shape()[axis + 2] + 2 * pads[axis] - span) / strides[axis] + 1;
    };
    const int64_t taps = kernel[0] * kernel[1];
    const Unfolding unfolding(x.shape(), {kernel, strides, dilations, {pads[0], pads[1]}});
    ASSERT_EQ(unfolding.output_shape(), Dims({2, 2 * taps, outputs(0) * outputs(1)}));

    expect_elements(
        random, unfolding.output_shape(), dtype,
        [&](const MutableView& out) { unfolding.run(x, out); },
        [&](const Dims& at) {
          const int64_t row =
              at[2] / outputs(1) * strides[0] + at[1] % taps / kernel[1] * dilations[0] - pads[0];
          const int64_t column =
              at[2] % outputs(1) * strides[1] + at[1] % kernel[1] * dilations[1] - pads[1];
          const bool inside = row >= 0 && row < 5 && column >= 0 && column < 6;
          return inside ? x.at({at[0], at[1] / taps, row, column}) : Scalar::from_code(dtype, 0);
        });
  }
  EXPECT_REFUSED(Unfolding({1, 1, 2, 2}, {.kernel = {1, 3}}), "spans 3");
  EXPECT_REFUSED(Unfolding({1, 1, 2, 2}, {.kernel = {1, 0}}), "at least 1");
}

}  // namespace
}  // namespace stridewise::testing
