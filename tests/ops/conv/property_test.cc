// Every algorithm for floating-point convolution against the reference, on random views.

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/algorithms.h"
#include "ops/conv/arguments.h"
#include "ops/conv/direct/bfloat16.h"
#include "ops/conv/direct/rounded.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "ops/conv/trimmed.h"
#include "ops/conv/winograd/float.h"
#include "runtime/memory.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class ConvProperty : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(ConvProperty);

void check_random_cases(uint64_t seed, int trials, const Limits& limits) {
  Random random(seed);
  for (int trial = 0; trial < trials && !::testing::Test::HasFailure(); ++trial) {
    check_algorithms(random, random_conv_case(random, limits));
  }
}

TEST_P(ConvProperty, OneDimension) {
  check_random_cases(1, 300, {.spatial_rank = 1, .size = 150, .kernel = 9, .step = 7, .pad = 12});
}

TEST_P(ConvProperty, TwoDimensions) {
  check_random_cases(2, 300, {.kernel = 4});
}

TEST_P(ConvProperty, ThreeDimensions) {
  check_random_cases(3, 100, {.spatial_rank = 3, .size = 6, .pad = 2});
}

TEST_P(ConvProperty, Pointwise) {
  check_random_cases(
      4, 80, {.groups = 1, .channels = 40, .filters = 140, .size = 14, .kernel = 1, .pad = 0});
}

TEST_P(ConvProperty, PointwiseOnOnePixel) {
  Random random(24);
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    const int64_t channels = random.pick({1, 7, 70, 600});
    const int64_t filters = random.between(1, 300);
    const ConvCase tested = {random.input({1, channels, 1, 1}, DType::float32),
                             random.input({filters, channels, 1, 1}, DType::float32),
                             random.input(filters, DType::float32),
                             random.one_in(2),
                             {.activation = random_activation(random)}};
    for (const MutableView& view : {tested.x, tested.w, tested.bias}) {
      random.fill_uniform(view);
    }
    for (int64_t channel = 0; channel < channels; channel += random.between(1, 4)) {
      tested.x.set({0, channel, 0, 0}, 0);
    }
    check_algorithms(random, tested);
  }
}

// Planes are read in place by the tall tiles, and transposed in squares for many filters.
TEST_P(ConvProperty, PointwiseOnDensePlanes) {
  Random random(17);
  for (int trial = 0; trial < 80 && !HasFailure(); ++trial) {
    const Dims shape = {random.between(1, 2), random.between(1, 60), random.between(1, 9),
                        random.between(1, 40)};
    const GuardedBytes storage(byte_count(shape, DType::float32), random.one_in(2));
    const int64_t filters = trial % 4 == 0 ? 130 : random.between(5, 26);
    const ConvCase tested = {
        {MutableView(storage.bytes(), DType::float32, shape, dense_strides(shape)), storage},
        random.input({filters, shape[1], 1, 1}, DType::float32),
        random.input(filters, DType::float32),
        true,
        {.activation = random_activation(random)}};
    for (const MutableView& view : {tested.x, tested.w, tested.bias}) {
      random.fill_uniform(view);
    }
    check_algorithms(random, tested);
  }
}

TEST_P(ConvProperty, Depthwise) {
  check_random_cases(5, 100, {.groups = 100, .channels = 1, .filters = 1, .size = 14, .kernel = 5});
}

// Vectors of channels slide down these.
TEST_P(ConvProperty, DepthwiseOnTallMaps) {
  Random random(25);
  for (int trial = 0; trial < 80 && !HasFailure(); ++trial) {
    const int64_t groups = random.between(1, 40);
    const int64_t channels = random.pick({1, 1, 2});
    const Dims shape = {random.between(1, 2), groups * channels, random.between(20, 70),
                        random.between(1, 6)};
    const Dims kernel = {random.between(2, 7), random.between(1, 5)};
    const GuardedBytes storage(byte_count(shape, DType::float32), random.one_in(2));
    const ConvCase tested = {
        {MutableView(storage.bytes(), DType::float32, shape,
                     dense_strides(shape, Layout::channels_last)),
         storage},
        random.input({groups * channels, channels, kernel[0], kernel[1]}, DType::float32),
        random.input(groups * channels, DType::float32),
        true,
        {.strides = {random.between(1, 2), random.between(1, 2)},
         .pads = kernel[1] / 2,
         .dilations = {random.between(1, 2), 1},
         .groups = groups,
         .pad_mode = random.pick({PadMode::constant, PadMode::constant, PadMode::edge})}};
    for (const MutableView& view : {tested.x, tested.w, tested.bias}) {
      random.fill_uniform(view);
    }
    check_algorithms(random, tested);
  }
}

// A vector of filters may span several groups of one size, or lie within one.
TEST_P(ConvProperty, GroupsOfEachUsualWidth) {
  Random random(23);
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const int64_t channels = random.pick({1, 2, 4, 8, 16});
    const int64_t groups = random.pick({2, 3, 4, 8});
    const int64_t filters = groups * (random.one_in(3) ? random.pick({8, 16}) : channels);
    const Dims shape = {1, groups * channels, random.between(1, 6), random.between(1, 19)};
    const GuardedBytes storage(byte_count(shape, DType::float32), random.one_in(2));
    const ConvCase tested = {{MutableView(storage.bytes(), DType::float32, shape,
                                          dense_strides(shape, Layout::channels_last)),
                              storage},
                             random.input({filters, channels, 3, 3}, DType::float32),
                             random.input(filters, DType::float32),
                             true,
                             {.strides = random.between(1, 2), .pads = 1, .groups = groups}};
    for (const MutableView& view : {tested.x, tested.w, tested.bias}) {
      random.fill_uniform(view);
    }
    check_algorithms(random, tested);
  }
}

// Dense tensors with zero padding are read where they lie, right up to the guard pages.
TEST_P(ConvProperty, DenseTensorsWithZeroPadding) {
  Random random(14);
  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    const auto limits = random.pick<Limits>(
        {{.groups = 70, .channels = 1, .filters = 1, .size = 20, .kernel = 4},
         {.groups = 20, .channels = 1, .filters = 5, .size = 20, .kernel = 4},
         {.groups = 12, .channels = 4, .filters = 4, .size = 12},
         {.groups = 2, .channels = 1, .filters = 1, .size = 40, .kernel = 17, .step = 2, .pad = 9},
         {.spatial_rank = 3, .groups = 20, .channels = 1, .filters = 1, .size = 6},
         {.groups = 2, .channels = 20, .size = 12, .step = 14, .pad = 14}});
    ConvCase tested = random_conv_case(random, limits);
    tested.options.pad_mode = PadMode::constant;
    tested.options.pad_value = 0;

    const Dims shape = tested.x.shape();
    const Layout layout = random.pick({Layout::row_major, Layout::channels_last});
    const GuardedBytes storage(byte_count(shape, DType::float32), random.one_in(2));
    const MutableView dense(storage.bytes(), DType::float32, shape, dense_strides(shape, layout));
    copy_into(dense, tested.x);
    static_cast<MutableView&>(tested.x) = dense;

    if (random.one_in(8)) {
      tested.w.set(Dims::repeated(shape.size(), 0), std::numeric_limits<float>::infinity());
    }
    check_algorithms(random, tested);
  }
}

TEST_P(ConvProperty, ManyPanelsAndPasses) {
  check_random_cases(6, 20, {.groups = 2, .channels = 200, .filters = 100, .size = 6, .pad = 1});
  check_random_cases(7, 10,
                     {.spatial_rank = 1, .channels = 2, .filters = 3, .size = 200, .kernel = 1500});
}

// Equal products are the worst case, since every addition rounds the same way.
TEST_P(ConvProperty, ALargeBoxFilterOnAFlatImageKeepsTheBound) {
  Random random(16);
  const Tensor one = Tensor::empty(1);
  for (int trial = 0; trial < 12 && !HasFailure(); ++trial) {
    const ConvCase tested = {random.input({1, 2, 46, 50}, DType::float32),
                             random.input({2, 1, 45, 45}, DType::float32),
                             random.input(2, DType::float32),
                             false,
                             {.groups = 2}};
    double sum = 45 * 45;
    for (const MutableView& view : {tested.x, tested.w}) {
      random.fill_uniform(one);
      for_each_index(view.shape(), [&](const Dims& index) { view.set(index, one.at(0)); });
      sum *= one.at(0).as<double>();
    }
    check_algorithms(random, tested, std::nullopt, [&](const View& out, bool /*is_transformed*/) {
      return is_close(out, Tensor::full(out.shape(), sum, DType::float64), 1e-5);
    });
  }
}

TEST_P(ConvProperty, ManyBlocks) {
  check_random_cases(8, 12, {.groups = 1, .channels = 4, .filters = 8, .size = 160});
  check_random_cases(9, 12, {.spatial_rank = 1, .groups = 1, .filters = 8, .size = 20'000});
}

TEST_P(ConvProperty, NonFiniteValuesReachOnlyTheirWindows) {
  Random random(10);
  for (int trial = 0; trial < 100 && !HasFailure(); ++trial) {
    const int64_t width = random.pick({1, 5});
    const ConvCase tested = random_conv_case(random, {.channels = width, .filters = width});
    const MutableView& spoiled = random.one_in(2) ? tested.x : tested.w;

    Dims index;
    for (const int64_t size : spoiled.shape()) {
      index.push_back(random.between(0, size - 1));
    }
    spoiled.set(index, random.pick({infinity, -infinity, std::numeric_limits<float>::quiet_NaN()}));
    check_algorithms(random, tested);
  }
}

TEST_P(ConvProperty, EveryFloatTypeWithResidualAndActivation) {
  Random random(11);
  for (int trial = 0; trial < 300 && !HasFailure(); ++trial) {
    const DType dtype = random.pick(
        {DType::float16, DType::bfloat16, DType::float32, DType::float32, DType::float64});
    ConvCase tested = random_conv_case(random, varied_limits(random), dtype, dtype);
    tested.options.activation = random_activation(random);

    const Dims shape = Conv(tested.w, {}, tested.options).output_shape(tested.x.shape());
    const GuardedView residual = random.input(shape, dtype);
    random.fill_uniform(residual);
    check_algorithms(random, tested,
                     random.one_in(3) ? std::nullopt : std::optional<View>(residual));
  }
}

TEST_P(ConvProperty, Float64InManyBlocksPanelsAndPasses) {
  Random random(21);
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const auto limits = random.pick<Limits>(
        {varied_limits(random),
         {.groups = 1, .channels = 1, .filters = 1, .size = 220, .kernel = 4},
         {.groups = 30, .channels = 1, .filters = 1, .size = 16, .kernel = 4},
         {.groups = 3, .channels = 2, .filters = 9, .size = 30},
         {.spatial_rank = 1, .groups = 1, .channels = 1, .filters = 2, .size = 25'000}});
    check_algorithms(random, random_conv_case(random, limits, DType::float64, DType::float64));
  }
}

// Instructions for bfloat16 flush subnormal inputs, products and sums.
TEST_P(ConvProperty, TinyBFloat16NumbersCount) {
  Random random(15);
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    ConvCase tested = random_conv_case(random, {.channels = 8}, DType::bfloat16, DType::bfloat16);
    tested.has_bias = false;
    tested.options.pad_value = 0;

    // Every product is a power of two, so the sums are exact.
    const auto [x_value, w_value] = random.pick<std::pair<double, double>>(
        {{0x1p-130, 0x1p40}, {0x1p40, 0x1p-130}, {0x1p-80, 0x1p-50}, {0x1p-55, 0x1p-55}});
    const auto fill = [](const MutableView& view, double value) {
      for_each_index(view.shape(), [&](const Dims& index) { view.set(index, value); });
    };
    fill(tested.x, x_value);
    fill(tested.w, w_value);

    const Tensor expected = reference_conv(tested.x, tested.w, {}, tested.options);
    check_algorithms(random, tested, std::nullopt, [&](const View& out, bool is_transformed) {
      return is_close(out, expected, is_transformed ? 0x1p-7 : 0);
    });
  }
}

TEST_P(ConvProperty, ATinyBFloat16NumberLeavesOtherImagesAlone) {
  Random random(18);
  for (const int64_t taps : {1, 3}) {
    const Tensor x = Tensor::empty({3, 64, 6, 7}, DType::bfloat16, Layout::channels_last);
    const Tensor w = Tensor::empty({48, 64, taps, taps}, DType::bfloat16);
    random.fill_uniform(x);
    random.fill_uniform(w);
    const Conv layer(w, {}, {});
    const Tensor before = layer(x);

    x.set({1, 5, 2, 3}, 0x1p-130);
    const Tensor after = layer(x);
    EXPECT_TRUE(is_close(after.slice(0, {.step = 2}), before.slice(0, {.step = 2}), 0));
    EXPECT_TRUE(is_close(after, reference_conv(x, w), tolerance_for(DType::bfloat16)));
  }
}

// Narrower instruction sets have a stand-in for the instruction, so all that surrounds it runs
// there.
TEST_P(ConvProperty, ThePlanForBFloat16ProductsRunsOnAnyMachineThatClaimsThem) {
  if (to_string(GetParam()) == "avx512" && !active_machine().has_bfloat16_products) {
    GTEST_SKIP() << "this processor lacks vdpbf16ps";
  }

  Random random(20);
  int planned = 0;
  for (int trial = 0; trial < 120 && !HasFailure(); ++trial) {
    ConvCase tested =
        random_conv_case(random, varied_limits(random), DType::bfloat16, DType::bfloat16);
    tested.options.pad_value = 0;
    tested.options.activation = random_activation(random);
    if (random.one_in(3)) {
      tested.x.set(Dims::repeated(tested.x.rank(), 0), 0x1p-130);
    }

    const ConvLayer layer(tested.w, tested.given_bias(), tested.options);
    const GuardedView out = random.output(layer.output_shape(tested.x.shape()), DType::bfloat16);
    ConvProblem problem = layer.problem({TensorSpec::of(tested.x), TensorSpec::of(out)});
    problem.machine.has_bfloat16_products = true;
    if (bfloat16_dot.cost(problem, layer.weights())) {
      const std::unique_ptr<ConvPlan> plan = bfloat16_dot.plan(problem, layer.weights(), 3);
      plan->run(ConvOperands::of(tested.x, out), Buffer(plan->scratch_bytes()).data());
      EXPECT_TRUE(is_close(out,
                           reference_conv(tested.x, tested.w, tested.given_bias(), tested.options),
                           tolerance_for(DType::bfloat16), 0.25));
      ++planned;
    }
  }
  EXPECT_GT(planned, 20);
}

// Other instruction sets have stand-ins for the two instructions that `rounded_dot` needs.
TEST_P(ConvProperty, RoundedLayersGiveTheSumsOfTheirRoundedOperands) {
  const Machine real = active_machine();
  if (to_string(GetParam()) == "avx512" && !real.has_bfloat16_products) {
    GTEST_SKIP() << "this processor lacks vdpbf16ps";
  }
  const auto rounded = [](const View& floats) {
    Tensor result = copy(floats);
    for_each_index(result.shape(),
                   [&](const Dims& at) { result.set(at, floats.at(at).to(DType::bfloat16)); });
    return result;
  };

  Random random(21);
  int planned = 0;
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    const Limits pointwise = {.groups = 1, .channels = 100, .filters = 80, .kernel = 1, .pad = 0};
    const Limits deep = {.groups = 1, .channels = 1200, .filters = 20, .size = 4, .pad = 1};
    ConvCase tested = random_conv_case(
        random, random.pick({pointwise, deep, varied_limits(random), varied_limits(random)}));
    tested.options.pad_value = 0;
    tested.options.activation = random_activation(random);
    tested.options.precision = DType::bfloat16;
    const ConvLayer layer(tested.w, tested.given_bias(), tested.options);
    const Dims shape = layer.output_shape(tested.x.shape());
    const Layout layout = random.pick({Layout::row_major, Layout::channels_last});
    const Tensor dense = copy(tested.x, Layout::channels_last);
    const View x = random.one_in(2) ? View(dense) : View(tested.x);
    const Tensor residual = Tensor::empty(shape, DType::float32, layout);
    random.fill_uniform(residual);
    const Tensor expected = reference_conv(rounded(x), rounded(tested.w), tested.given_bias(),
                                           tested.options, residual);

    for (const ConvAlgorithm* algorithm : {&rounded_dot, &rounded_tiles}) {
      ConvProblem problem =
          layer.problem({TensorSpec::of(x), TensorSpec::of(residual), TensorSpec::of(residual)});
      problem.machine.has_bfloat16_products = true;
      problem.machine.has_tile_products = real.has_tile_products && algorithm == &rounded_tiles;
      if (!algorithm->cost(problem, layer.weights())) {
        continue;
      }
      const auto run_on = [&](int threads) {
        Tensor out = Tensor::empty(shape, DType::float32, layout);
        const std::unique_ptr<ConvPlan> plan = algorithm->plan(problem, layer.weights(), threads);
        const GuardedBytes scratch(round_up(plan->scratch_bytes(), cache_line_bytes), false);
        std::ranges::fill(scratch.bytes(), std::byte{0xFF});
        plan->run(ConvOperands::of(x, out, &residual), scratch.bytes().data());
        return out;
      };
      SCOPED_TRACE(concatenate(algorithm->name, ": ", tested.describe()));
      EXPECT_TRUE(is_close(run_on(1), expected, tolerance_for(DType::float32), 0.25));
      EXPECT_TRUE(is_close(run_on(3), run_on(1), 0));
      ++planned;
    }
  }
  EXPECT_GT(planned, 60);
}

TEST_P(ConvProperty, AResidualMayFollowTheActivation) {
  Random random(23);
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    const Limits limits =
        random.one_in(3) ? Limits{.groups = 1, .channels = 20, .filters = 64, .size = 14, .step = 1}
                         : varied_limits(random);
    ConvCase tested = random_conv_case(random, limits);
    tested.options.activation = random_activation(random);
    const Tensor activated =
        reference_conv(tested.x, tested.w, tested.given_bias(), tested.options);
    const Tensor residual = Tensor::empty(activated.shape(), DType::float32,
                                          random.pick({Layout::row_major, Layout::channels_last}));
    random.fill_uniform(residual);

    const Tensor expected = Tensor::empty(activated.shape(), DType::float64);
    for_each_index(expected.shape(), [&](const Dims& at) {
      expected.set(at, activated.at(at).as<double>() + residual.at(at).as<double>());
    });
    const auto judge = [&](const View& out, bool is_transformed) {
      return is_close(out, expected, tolerance_for(DType::float32, is_transformed), 0.25);
    };
    check_algorithms(random, tested, residual, judge, {.activates_first = true});
  }
}

}  // namespace
}  // namespace stridewise::testing
