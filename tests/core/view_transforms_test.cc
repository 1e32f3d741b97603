#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <optional>
#include <vector>

#include "core/refuses.h"
#include "core/shape.h"
#include "core/small_views.h"
#include "stridewise/view.h"

namespace stridewise {
namespace {

constexpr std::array<int, 6> counting = {0, 1, 2, 3, 4, 5};

class ViewTransform : public testing::Test {
 protected:
  std::vector<std::byte> storage{SmallViews::storage_bytes};
  SmallViews random;
};

// Expects each element of `result` to be the element of `source` that `source_index` names.
void expect_mapping(const View& result, const View& source,
                    FunctionRef<Dims(const Dims&)> source_index) {
  std::vector<int64_t> expected;
  for_each_index(result.shape(), [&](const Dims& index) {
    expected.push_back(source.offset_of(source_index(index)));
  });
  EXPECT_EQ(offsets(result), expected)
      << describe_layout(source) << " became " << describe_layout(result);
}

// The indices that a slice keeps: those between its bounds, counted off in its direction.
std::vector<int64_t> kept_indices(int64_t size, const Slice& range) {
  const bool forwards = range.step > 0;
  const auto from_start = [&](int64_t bound) { return bound < 0 ? bound + size : bound; };
  const auto precedes = [&](int64_t index, int64_t bound) {
    return forwards ? index < from_start(bound) : index > from_start(bound);
  };

  std::vector<int64_t> kept;
  int64_t seen = 0;
  for (int64_t turn = 0; turn < size; ++turn) {
    const int64_t index = forwards ? turn : size - 1 - turn;
    const bool started = !range.start || !precedes(index, *range.start);
    if (started && (!range.stop || precedes(index, *range.stop)) && seen++ % range.step == 0) {
      kept.push_back(index);
    }
  }
  return kept;
}

Dims random_factors(SmallViews& random, int64_t count) {
  Dims factors;
  for (int64_t remaining = random.between(0, 4); remaining > 0; --remaining) {
    int64_t factor = random.between(1, 8);
    while (count % factor != 0) {
      --factor;
    }
    factors.push_back(factor);
    count /= factor;
  }
  factors.push_back(count);
  return factors;
}

// The only candidate for an axis's stride is the distance to its second element.
bool strides_can_express(const std::vector<int64_t>& elements, const Dims& shape) {
  if (elements.empty()) {
    return true;
  }

  Dims strides = shape;
  int64_t second = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = shape[axis] == 1 ? 0 : elements[second] - elements[0];
    second *= shape[axis];
  }
  return offsets(shape, strides, elements[0]) == elements;
}

TEST_F(ViewTransform, SliceFollowsPython) {
  const View view(counting, {6});
  EXPECT_EQ(to_string(view.slice(0, {1, -1})), "[1, 2, 3, 4]");
  EXPECT_EQ(to_string(view.slice(-1, {.step = -2})), "[5, 3, 1]");
  EXPECT_EQ(to_string(view.slice(0, {100, -100, -3})), "[5, 2]");
  EXPECT_EQ(to_string(view.slice(0, {4, 2})), "[]");
  EXPECT_TRUE(refuses([&] { view.slice(0, {.step = 0}); }, "step must not be 0"));
  EXPECT_TRUE(refuses([&] { view.slice(1, {}); }, "slice: axis 1 is out of range for rank 1"));
}

TEST_F(ViewTransform, SliceKeepsTheElementsBetweenItsBounds) {
  const std::vector<std::optional<int64_t>> bounds = {
      std::nullopt, std::nullopt, int64_min, -5, -3, -2, -1, 0, 1, 2, 3, 4, int64_max};
  const std::array<int64_t, 8> steps = {int64_min, -3, -2, -1, 1, 2, 3, int64_max};

  for (int trial = 0; trial < 3000 && !HasFailure(); ++trial) {
    const View view = random.view(storage);
    if (view.rank() == 0) {
      continue;
    }
    const auto axis = static_cast<int>(random.between(0, view.rank() - 1));
    const Slice range = {bounds[random.between(0, std::ssize(bounds) - 1)],
                         bounds[random.between(0, std::ssize(bounds) - 1)],
                         steps[random.between(0, std::ssize(steps) - 1)]};

    const std::vector<int64_t> kept = kept_indices(view.shape()[axis], range);
    Dims shape = view.shape();
    shape[axis] = std::ssize(kept);

    const View result = view.slice(axis, range);
    ASSERT_EQ(result.shape(), shape) << trial;
    expect_mapping(result, view, [&](Dims index) {
      index[axis] = kept[index[axis]];
      return index;
    });
  }
}

TEST_F(ViewTransform, PermuteReordersAxes) {
  for (int trial = 0; trial < 500 && !HasFailure(); ++trial) {
    const View view = random.view(storage);
    Dims order;
    for (int axis = 0; axis < view.rank(); ++axis) {
      order.push_back(axis);
      std::swap(order.back(), order[static_cast<int>(random.between(0, axis))]);
    }

    const View result = view.permute(order);
    ASSERT_EQ(result.size(), view.size());
    expect_mapping(result, view, [&](const Dims& index) {
      Dims source = index;
      for (int axis = 0; axis < order.size(); ++axis) {
        source[static_cast<int>(order[axis])] = index[axis];
      }
      return source;
    });
  }
}

TEST_F(ViewTransform, PermuteNeedsEachAxisOnce) {
  const View view(counting, {2, 3});
  EXPECT_EQ(to_string(view.permute({-1, 0})), "[[0, 3], [1, 4], [2, 5]]");
  for (const Dims& order : {Dims{0}, Dims{1, -1}, Dims{0, 1, 0}}) {
    EXPECT_TRUE(refuses([&] { view.permute(order); }, "each of the 2 axes once"));
  }
  EXPECT_TRUE(refuses([&] { view.permute({0, int64_min}); }, "out of range"));
}

TEST_F(ViewTransform, ReshapeSucceedsWheneverStridesCanExpressIt) {
  int refusals = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const View view = random.view(storage);
    const Dims shape = random_factors(random, view.size());
    SCOPED_TRACE(describe_layout(view) + " to " + to_string(shape));

    if (strides_can_express(offsets(view), shape)) {
      ASSERT_EQ(view.reshape(shape).shape(), shape);
      ASSERT_EQ(offsets(view.reshape(shape)), offsets(view));
    } else {
      ASSERT_TRUE(refuses([&] { view.reshape(shape); }, "without a copy"));
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 400);
}

TEST_F(ViewTransform, ReshapeInfersOneSize) {
  const View view(counting, {6});
  EXPECT_EQ(view.reshape({-1, 2}).shape(), (Dims{3, 2}));
  EXPECT_EQ(View(counting, {0}).reshape({2, -1}).shape(), (Dims{2, 0}));

  EXPECT_TRUE(refuses([&] { view.reshape({-1, -1}); }, "ambiguous"));
  EXPECT_TRUE(refuses([&] { View(counting, {0}).reshape({0, -1}); }, "ambiguous"));
  EXPECT_TRUE(refuses([&] { view.reshape({-1, 4}); }, "[-1, 4] cannot hold exactly 6"));
  EXPECT_TRUE(refuses([&] { view.reshape({-1, 0}); }, "[-1, 0] cannot hold exactly 6"));
  EXPECT_TRUE(refuses([&] { view.reshape({-2, -3}); }, "negative"));
}

TEST_F(ViewTransform, BroadcastRepeatsAxesOfSizeOne) {
  for (int trial = 0; trial < 500 && !HasFailure(); ++trial) {
    const View view = random.view(storage);
    const int new_axes = trial % 3;
    Dims shape = Dims::repeated(new_axes, 2);
    for (const int64_t size : view.shape()) {
      shape.push_back(size == 1 ? random.between(0, 3) : size);
    }

    const View result = view.broadcast_to(shape);
    ASSERT_EQ(result.shape(), shape);
    expect_mapping(result, view, [&](const Dims& index) {
      Dims source;
      for (int axis = 0; axis < view.rank(); ++axis) {
        source.push_back(index[new_axes + axis] % view.shape()[axis]);
      }
      return source;
    });
  }
}

TEST_F(ViewTransform, BroadcastRefusesOtherShapes) {
  const View view(counting, {1, 6});
  for (const Dims& shape : {Dims{6}, Dims{1, 1}, Dims{2, 12}}) {
    EXPECT_TRUE(refuses([&] { view.broadcast_to(shape); }, "[1, 6] does not broadcast to"));
  }
  EXPECT_TRUE(refuses([&] { view.broadcast_to({int64_max, 6}); }, "too large"));
}

TEST_F(ViewTransform, HugeBroadcastsDoNotOverflow) {
  const View longest = View(counting, {1}, Dims{int64_min}, 5).broadcast_to({int64_max});
  EXPECT_EQ(longest.slice(0, {.step = -1}).shape(), Dims{int64_max});
  EXPECT_EQ(to_string(longest.slice(0, {.step = int64_max - 1})), "[5, 5]");
  EXPECT_EQ(longest.reshape({7, -1}).at({6, int64_max / 7 - 1}).as<int>(), 5);
}

}  // namespace
}  // namespace stridewise
