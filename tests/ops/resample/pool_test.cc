// Pooling against loops that visit every tap, and against values worked by hand.

#include "ops/resample/pool.h"

#include <cmath>
#include <limits>

#include "core/dtype.h"
#include "ops/resample/maxima.h"
#include "ops/resample/resampling.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing::resampling {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

std::string pooled(std::initializer_list<float> line, const PoolOptions& options) {
  return to_string(apply<Pooling>(Tensor::of(line).reshape({1, 1, -1}), options).reshape(-1));
}

struct Pooled {
  Tensor values;
  Tensor indices;
};

Pooled pool_by_hand(const View& x, const PoolOptions& options, const Dims& shape) {
  Pooled result = {Tensor::empty(shape, x.dtype()), Tensor::empty(shape, DType::int64)};
  for_each_index(shape, [&](const Dims& output) {
    double best = x.dtype() == DType::uint8 ? 0 : x.dtype() == DType::int8 ? -128 : -infinity;
    int64_t winner = -1;
    double sum = 0;
    int64_t count = 0;
    for_each_index(options.kernel, [&](const Dims& tap) {
      Dims index = output;
      int64_t flat = output[0] * shape[1] + output[1];
      bool on_data = true;
      bool on_padding = options.count_padding;
      for (int axis = 0; axis < tap.size(); ++axis) {
        const int64_t size = x.shape()[axis + 2];
        int64_t& place = index[axis + 2];
        place = place * options.strides[axis] + tap[axis] * options.dilations[axis] -
                options.pads[axis].before;
        on_data = on_data && place >= 0 && place < size;
        on_padding = on_padding && place < size + options.pads[axis].after;
        flat = flat * size + place;
      }

      count += on_data || on_padding ? 1 : 0;
      if (on_data) {
        const auto value = x.at(index).as<double>();
        sum += value;
        if (winner < 0 || value > best) {
          best = value;
          winner = flat;
        }
      }
    });
    const double average = sum / static_cast<double>(std::max<int64_t>(count, 1));
    result.values.set(output, options.kind == PoolKind::maximum ? best : average);
    result.indices.set(output, winner);
  });
  return result;
}

class PoolKernels : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(PoolKernels);

TEST_P(PoolKernels, PoolsRandomViews) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DType dtype = random.pick({DType::float32, DType::float32, DType::float32, DType::float16,
                                     DType::bfloat16, DType::float64, DType::int8, DType::uint8});
    const bool averages = is_floating_point(dtype) && random.one_in(2);
    PoolOptions options = {.kind = averages ? PoolKind::average : PoolKind::maximum,
                           .ceil_mode = random.one_in(2),
                           .count_padding = random.one_in(2)};

    const int64_t spatial_rank = random.between(1, 3);
    const bool deep = spatial_rank < 3 && random.one_in(3);
    Dims shape = {deep ? 1 : random.between(1, 2),
                  deep ? random.pick({8, 21, 87}) : random.between(1, 3)};
    for (int axis = 0; axis < spatial_rank; ++axis) {
      options.kernel.push_back(random.between(1, spatial_rank == 1 ? 6 : 3));
      options.strides.push_back(random.between(1, 3));
      options.dilations.push_back(random.between(1, 2));
      options.pads.push_back({random.between(0, 2), random.between(0, 2)});
      const int64_t extra =
          !deep && axis == spatial_rank - 1 ? 90 / spatial_rank / spatial_rank : 3;
      shape.push_back((options.kernel.back() - 1) * options.dilations.back() +
                      random.between(1, extra));
    }

    const GuardedView x = random.input(shape, dtype);
    if (is_floating_point(dtype)) {
      random.fill_uniform(x);
    }
    const Pooling pooling(TensorSpec::of(x), options);
    const Pooled expected = pool_by_hand(x, options, pooling.output_shape());
    const GuardedView out = random.output(pooling.output_shape(), dtype);
    const std::vector<std::byte> before = storage_of(out);
    run_into(out, x, pooling);

    if (averages) {
      ASSERT_TRUE(is_close(out, expected.values, tolerance_for(dtype), 0.3));
      continue;
    }
    ASSERT_TRUE(wrote_exactly(out, expected.values, before));

    const GuardedView indices = random.output(out.shape(), DType::int64);
    locate_maxima(indices, x, pooling.filter(), Numbering::row_major);
    ASSERT_TRUE(is_close(indices, expected.indices, 0));
  }
}

TEST_P(PoolKernels, PoolsTallWindowsAlikeOnAnyThreadCount) {
  Random random(1);
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const Tensor x = Tensor::empty({1, 16, 90, 90}, DType::float32, layout);
    random.fill_uniform(x);
    const PoolOptions options = {PoolKind::average, {40, 2}, {2, 30}, {1, 1}, {0, 0}};
    set_num_threads(1);
    const Tensor alone = apply<Pooling>(x, options, layout);
    EXPECT_TRUE(is_close(alone, pool_by_hand(x, options, {1, 16, 26, 3}).values, 1e-6));
    set_num_threads(3);
    EXPECT_EQ(storage_of(apply<Pooling>(x, options, layout)), storage_of(alone));
  }
}

TEST_P(PoolKernels, ReadsAndWritesSomeChannelsOfWiderTensors) {
  Random random(3);
  const auto some_channels = [&](Dims shape) {
    const int64_t channels = std::exchange(shape[1], shape[1] + 5);
    const Tensor wider = Tensor::empty(shape, DType::float32, Layout::channels_last);
    random.fill_uniform(wider);
    return wider.slice(1, {2, 2 + channels});
  };

  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t kernel = random.between(2, 5);
    const PoolOptions options = {.kind = random.pick({PoolKind::maximum, PoolKind::average}),
                                 .kernel = {kernel, kernel},
                                 .strides = Dims::repeated(2, random.between(1, 2)),
                                 .dilations = {1, 1},
                                 .pads = {random.between(0, 3), random.between(0, 3)}};
    const Tensor x = some_channels({1, random.between(8, 120), 6, 7});
    const Pooling pooling(TensorSpec::of(x), options);
    const Tensor out = some_channels(pooling.output_shape());
    const std::vector<std::byte> before = storage_of(out);

    run_into(out, x, pooling);
    ASSERT_TRUE(is_close(out, pool_by_hand(x, options, out.shape()).values, 1e-6));
    ASSERT_TRUE(wrote_exactly(out, copy(out), before));
  }
}

// Alike rows go together, except at the borders and under the tallest windows.
TEST_P(PoolKernels, PoolsTallPlanesInRunsOfRows) {
  Random random(5);
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const PoolOptions options = {.kind = random.pick({PoolKind::maximum, PoolKind::average}),
                                 .kernel = {random.pick({1, 2, 3, 18}), random.between(2, 3)},
                                 .strides = {random.between(1, 3), random.between(1, 2)},
                                 .dilations = {1, 1},
                                 .pads = {random.between(0, 3), random.between(0, 1)},
                                 .count_padding = random.one_in(2)};
    const GuardedView x =
        random.input({1, 2, random.between(18, 90), random.between(3, 70)}, DType::float32);
    random.fill_uniform(x);
    set_num_threads(static_cast<int>(random.between(1, 3)));
    const Tensor out = apply<Pooling>(x, options);
    EXPECT_TRUE(is_close(out, pool_by_hand(x, options, out.shape()).values, 1e-6, 0.3));
  }
}

TEST_P(PoolKernels, PoolsPixelsOfAnyNumberOfBytes) {
  Random random(4);
  const PoolOptions options = {PoolKind::maximum, {3, 3}, {2, 2}, {1, 1}, {1, 1}};
  for (int64_t channels = 1; channels <= 80; ++channels) {
    const Tensor x = copy(random.input({1, channels, 5, 6}, DType::uint8), Layout::channels_last);
    const Tensor out = apply<Pooling>(x, options, Layout::channels_last);
    EXPECT_TRUE(is_close(out, pool_by_hand(x, options, out.shape()).values, 0)) << channels;
  }
}

// Windows that are cut short read a margin, which must not pass on an infinity as NaN.
TEST_P(PoolKernels, PoolsRowsOfEveryLengthRightUpToTheirEnds) {
  Random random(4);
  for (int64_t length = 1; length < 70 && !HasFailure(); ++length) {
    for (const PoolKind kind : {PoolKind::maximum, PoolKind::average}) {
      const int64_t taps = random.pick({2, 3, 5, 31});
      const PoolOptions options = {kind,
                                   {1, taps},
                                   {1, random.between(1, 2)},
                                   {1, 1},
                                   {0, {taps - 1, random.between(0, taps - 1)}}};
      const Tensor x = Tensor::empty({1, 2, 1, length});
      random.fill_uniform(x);
      x.set({0, 1, 0, random.one_in(2) ? 0 : length - 1}, -infinity);
      const Tensor out = apply<Pooling>(x, options);
      EXPECT_TRUE(is_close(out, pool_by_hand(x, options, out.shape()).values, 1e-6, 0.3));
    }
  }
}

TEST_P(PoolKernels, NanWinsAMaximumFromAnyPlace) {
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    for_each_index({2, 2}, [&](const Dims& place) {
      const Tensor x = Tensor::full({1, 16, 2, 2}, infinity, DType::float32, layout);
      x.set({0, 5, place[0], place[1]}, NAN);
      const Tensor expected = Tensor::full({1, 16, 1, 1}, infinity);
      expected.set({0, 5, 0, 0}, NAN);
      EXPECT_TRUE(is_close(apply<Pooling>(x, PoolOptions{.kernel = {2, 2}}), expected, 0));
    });
  }
}

TEST(Pool, CeilModeKeepsAPartialWindowButNotOneOfPadding) {
  EXPECT_EQ(pooled({1, 2, 3, 4, 5}, {.kernel = 2, .strides = 2, .ceil_mode = true}), "[2, 4, 5]");
  EXPECT_EQ(pooled({1, 2, 3}, {.kernel = 2, .strides = 2, .pads = 1, .ceil_mode = true}), "[1, 3]");
  EXPECT_EQ(pooled({1, 2}, {.kernel = 3, .strides = 2, .ceil_mode = true}), "[2]");
}

TEST(Pool, AutomaticPaddingPlacesTheOddElement) {
  EXPECT_EQ(pooled({3, 2, 1}, {.kernel = 2, .auto_pad = AutoPad::same_upper}), "[3, 2, 1]");
  EXPECT_EQ(pooled({3, 2, 1}, {.kernel = 2, .auto_pad = AutoPad::same_lower}), "[3, 3, 2]");
}

TEST(Pool, HugeKernelsAndPadsCostNothing) {
  constexpr int64_t huge = int64_t{1} << 60;
  EXPECT_EQ(pooled({1, 5, 3}, {.kernel = 2 * huge + 2, .pads = huge}), "[5, 5]");
  EXPECT_EQ(pooled({1, 5, 3}, {.kernel = 1, .strides = huge, .pads = huge}), "[-inf, 1, -inf]");
  EXPECT_EQ(pooled({1, 5, 3}, {.kernel = 3, .dilations = huge, .pads = huge}), "[1, 5, 3]");
}

TEST(Pool, IndicesMayBeColumnMajor) {
  const Tensor x = Tensor::of<float>({0, 0, 9, 0, 0, 0, 0, 0, 0, 9, 0, 0}).reshape({1, 2, 2, 3});
  const Tensor indices = Tensor::empty({1, 2, 1, 1}, DType::int64);
  locate_maxima(indices, x, Pooling(TensorSpec::of(x), {.kernel = {2, 3}}).filter(),
                Numbering::column_major);
  EXPECT_EQ(to_string(indices.reshape(-1)), "[4, 7]");
}

TEST(Pool, IndicesMayStartAgainInEachChannel) {
  const Tensor x = Tensor::full({2, 2, 2, 300}, -infinity);
  x.set({1, 0, 1, 299}, 1);
  x.set({1, 1, 1, 200}, NAN);
  x.set({1, 1, 0, 200}, infinity);

  const Tensor indices = Tensor::empty({2, 2, 1, 300}, DType::int32);
  locate_maxima(indices, x, Pooling(TensorSpec::of(x), {.kernel = {2, 1}}).filter(),
                Numbering::within_channel);
  for_each_index(indices.shape(), [&](const Dims& at) {
    const bool is_below = at == Dims{1, 0, 0, 299} || at == Dims{1, 1, 0, 200};
    EXPECT_EQ(indices.at(at).as<int64_t>(), at[3] + (is_below ? 300 : 0));
  });
}

TEST(Pool, ADivisorReplacesTheCount) {
  const Tensor x = Tensor::of<float>({1, 2, 3, 4}).reshape({1, 1, 2, 2});
  const PoolOptions options = {
      .kind = PoolKind::average, .kernel = {2, 2}, .pads = {0, 1}, .divisor = 8};
  EXPECT_EQ(to_string(apply<Pooling>(x, options).reshape(-1)), "[0.5, 1.25, 0.75]");
}

TEST(Pool, AdaptiveWindowsOverlapWhereSizesDoNotDivide) {
  const auto adapted = [](std::initializer_list<float> line, int64_t outputs) {
    const Tensor x = Tensor::of(line);
    const Tensor out = Tensor::empty(outputs);
    const ResamplePlan plan(TensorSpec::of(x), TensorSpec::of(out),
                            adaptive_pool(PoolKind::average, TensorSpec::of(x), outputs));
    plan.run(x, out, Buffer(plan.scratch_bytes()).data());
    return to_string(out);
  };
  EXPECT_EQ(adapted({1, 2, 4}, 2), "[1.5, 3]");
  EXPECT_EQ(adapted({2, 4}, 3), "[2, 3, 4]");
  EXPECT_REFUSED(adapted({}, 1), "empty");
}

TEST(Pool, RefusesBadArguments) {
  EXPECT_REFUSED(pooled({1, 2}, {.kernel = 3}), "spans 3");
  EXPECT_REFUSED(pooled({1, 2}, {.kernel = {1, 1}}), "kernel's shape");
  EXPECT_REFUSED(pooled({1, 2}, {.kernel = 1, .strides = 0}), "strides");
  EXPECT_REFUSED(pooled({1, 2}, {.kernel = 1, .pads = -1}), "negative");
  EXPECT_REFUSED(pooled({1, 2}, {.kernel = 1, .pads = INT64_MAX}), "too large");
  EXPECT_REFUSED(Pooling(TensorSpec::dense(DType::int32, {1, 1, 2}), {.kernel = 1}), "int32");
}

}  // namespace
}  // namespace stridewise::testing::resampling
