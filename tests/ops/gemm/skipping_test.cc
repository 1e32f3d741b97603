#include "ops/gemm/skipping.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "ops/conv/direct/float.h"
#include "ops/conv/direct/integer.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "ops/gemm/blocks.h"
#include "ops/gemm/multiply.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class Skipping : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Skipping);

Tensor uniform_tensor(Random& random, const Dims& shape, Layout layout = Layout::row_major) {
  Tensor tensor = Tensor::empty(shape, DType::float32, layout);
  random.fill_uniform(tensor);
  return tensor;
}

// Channels-last. Some stretches of pixels have no zeros, and some no others. In some inputs most
// zeros are those of the pixel before, as in an early layer.
template <class T>
void rectify(Random& random, const Tensor& x, T zero) {
  const int64_t channels = x.shape()[1];
  auto* value = static_cast<T*>(x.data());

  // Bytes are skipped several at a time.
  const int64_t usual = sizeof(T) == 1 ? 6 : 15;
  const bool is_smooth = random.one_in(2);
  int64_t percent_kept = usual;
  for (int64_t pixel = 0; pixel < x.size() / channels; ++pixel) {
    percent_kept =
        random.one_in(20) ? random.pick<int64_t>({0, usual, usual, 50, 100}) : percent_kept;
    for (int64_t channel = 0; channel < channels; ++channel, ++value) {
      const bool follows = is_smooth && pixel > 0 && !random.one_in(8);
      const bool is_kept =
          follows ? value[-channels] != zero : random.between(1, 100) <= percent_kept;
      *value = is_kept ? *value : zero;
    }
  }
}

// A layer with room for several windows, blocks of lines and groups of panels.
struct SparseLayer {
  explicit SparseLayer(Random& random)
      : taps(random.pick({1, 1, 3})),
        channels(taps == 1 ? random.between(30, 600) : 16 * random.between(2, 9)),
        filters(random.between(30, 200)),
        x_shape{1, channels, random.between(4, 17), random.between(4, 17)},
        w_shape{filters, channels, taps, taps},
        options{.strides = random.between(1, 2), .pads = random.between(0, taps / 2)},
        layout(random.pick({Layout::channels_last, Layout::channels_last, Layout::row_major})) {}

  int64_t taps;
  int64_t channels;
  int64_t filters;
  Dims x_shape;
  Dims w_shape;
  ConvOptions options;
  Layout layout;
};

// Weights that serve once are never examined, so those layers multiply every zero.
TEST_P(Skipping, ChangesNoBitOfALayer) {
  Random random(1);
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    SparseLayer made(random);
    made.options.activation = random.pick<Activation>(
        {{}, Activation::relu(), {Activation::Kind::hard_swish}, {Activation::Kind::silu}});
    const Tensor x = uniform_tensor(random, made.x_shape, Layout::channels_last);
    rectify(random, x, 0.0F);
    const Tensor w = uniform_tensor(random, made.w_shape);
    const Tensor bias = uniform_tensor(random, made.filters);
    const Dims shape = ConvLayer(w, bias, made.options).output_shape(x.shape());
    const Tensor residual = uniform_tensor(random, shape, made.layout);

    set_num_threads(static_cast<int>(random.between(1, 4)));
    const auto run = [&](WeightUse use) {
      Tensor out = Tensor::empty(shape, DType::float32, made.layout);
      ConvLayer(w, bias, made.options, use, &direct_across_filters).run(out, x, residual);
      return out;
    };
    const Tensor skipped = run(WeightUse::repeated);
    EXPECT_EQ(storage_of(skipped), storage_of(run(WeightUse::single)));
    EXPECT_TRUE(is_close(skipped, reference_conv(x, w, bias, made.options, residual), 1e-5, 1));
  }
}

TEST_P(Skipping, KeepsIntegerSumsExact) {
  Random random(2);
  for (int trial = 0; trial < 30 && !HasFailure(); ++trial) {
    SparseLayer made(random);
    Quantization& quantization = made.options.quantization;
    quantization.x_zero_point = random.pick({0, 0, 7});
    if (!random.one_in(3)) {
      quantization.y_scale = 512;
      quantization.y_zero_point = 100;
    }
    const Tensor x = Tensor::empty(made.x_shape, DType::uint8, Layout::channels_last);
    copy_into(x, random.input(made.x_shape, DType::uint8));
    rectify(random, x, static_cast<uint8_t>(quantization.x_zero_point));
    const Tensor w = copy(random.input(made.w_shape, DType::int8));

    set_num_threads(static_cast<int>(random.between(1, 4)));
    const Tensor expected = reference_conv(x, w, std::nullopt, made.options);
    if (quantization.y_scale) {
      for (double& sum : std::span(static_cast<double*>(expected.data()), expected.size())) {
        sum = std::clamp(std::nearbyint(sum / 512) + 100, 0.0, 255.0);
      }
    }
    std::vector algorithms = {to_string(GetParam()) == "avx2" ? &integer_filters_short
                                                              : &integer_filters};
    if (active_machine().has_dot_products) {
      algorithms.push_back(&integer_filters_dot);
    }
    for (const ConvAlgorithm* algorithm : algorithms) {
      const ConvLayer layer(w, {}, made.options, WeightUse::repeated, algorithm);
      const Tensor out =
          Tensor::empty(expected.shape(), layer.output_dtype(x.dtype()), made.layout);
      layer.run(out, x);
      EXPECT_TRUE(is_close(out, expected, 0)) << algorithm->name;
    }
  }
}

TEST_P(Skipping, ZeroTimesAnInfiniteWeightIsStillNaN) {
  const Tensor x = Tensor::full({1, 32, 64}, 0).permute({0, 2, 1});
  const Tensor w = Tensor::full({64, 64, 1}, 1);
  w.set({3, 7, 0}, INFINITY);
  const Tensor out = Conv(w, Tensor::full(64, 2))(x);
  EXPECT_TRUE(std::isnan(out.at({0, 3, 20}).as<float>()));
  EXPECT_EQ(out.at({0, 4, 20}).as<float>(), 2);
}

TEST_P(Skipping, CountsTheStepsThatLinesNeed) {
  const auto& kernel = kernels::table<kernels::GemmKernels>(GetParam()).skipping;
  if (kernel.run == nullptr) {
    GTEST_SKIP();
  }
  constexpr int64_t lines = 17;
  constexpr int64_t depth = 67;
  const FloatSkipping skipping(kernel, {lines, 64, depth}, 64, 64 * depth, CacheSizes());
  const GuardedBytes scratch(skipping.scratch_bytes(), true);

  std::vector<float> input(lines * depth);
  input[0 * depth + 2] = 1;
  input[1 * depth + 2] = -1;
  input[3 * depth + 66] = NAN;
  input[16 * depth + 33] = 1e-42F;
  const OffsetTable line_offsets = even_offsets(lines, depth);
  const OffsetTable steps = even_offsets(depth, 1);
  kernels::GemmPanel panel = {input.data(), line_offsets.data(), lines, 1, steps.data(), depth,
                              true};
  const auto prepare = [&] { return skipping.prepare(panel, 64, depth, scratch.bytes().data()); };
  ASSERT_TRUE(prepare());
  panel.skips.joins_lines = true;
  EXPECT_EQ(kernel.list_steps(panel), kernel.tile_lines == 1 ? 4 : 3 * 2);
  panel.skips.joins_lines = false;
  EXPECT_EQ(kernel.list_steps(panel), 4);

  // Neighbours are joined if their zeros coincide, and not if they are staggered.
  for (const int64_t stagger : {0, 1}) {
    for (int64_t index = 0; index < lines * depth; ++index) {
      input[index] = (index % depth + index / depth * stagger) % 4 == 0 ? 1 : 0;
    }
    ASSERT_TRUE(prepare());
    EXPECT_EQ(panel.skips.joins_lines, stagger == 0 || kernel.tile_lines == 1);
  }

  std::ranges::fill(input, 1);
  EXPECT_FALSE(prepare());
}

TEST(ZeroSkipping, TakesNoMorePanelsThanTheCacheHoldsWindowsOf) {
  const FloatSkipping::Kernel kernel = {
      .run = [](const kernels::GemmPanel& /*panel*/) {},
      .scratch_bytes = [](int64_t, int64_t, int64_t) -> int64_t { return 64; },
      .least_filters = 33,
      .most_panels = 2,
      .window_bytes = 16 << 10};
  const FloatSkipping small(kernel, {20, 240, 64}, 64, 64 * 64, {.first = 32 << 10});
  const FloatSkipping large(kernel, {20, 240, 64}, 64, 64 * 64, {.first = 48 << 10});
  EXPECT_EQ(small.next_columns(240), 64);
  EXPECT_EQ(large.next_columns(240), 128);
  EXPECT_EQ(large.next_columns(112), 64);
  EXPECT_EQ(large.next_columns(48), 48);
  EXPECT_EQ(large.next_columns(32), 0);
}

TEST(PackedPanels, GiveBackWeightsThatWerePackedInRuns) {
  Random random(3);
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    const Tensor w = Tensor::empty({20, 64, 3, 2}, dtype);
    random.fill_uniform(w);
    const Tensor unpacked = Tensor::empty(w.shape(), dtype);
    PackedPanels(w, {}, {.width = 16, .granule = 8, .step_words = 32}).unpack(unpacked);
    EXPECT_EQ(storage_of(unpacked), storage_of(w));
  }
}

TEST_P(Skipping, TakesWindowsOf16BitFloats) {
  Random random(4);
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor x = Tensor::empty({1, 64, 9, 8}, dtype, Layout::channels_last);
    const Tensor w = Tensor::empty({70, 64, 3, 3}, dtype);
    random.fill_uniform(x);
    random.fill_uniform(w);
    rectify(random, x, uint16_t{0});
    const Tensor out = Tensor::empty({1, 70, 7, 6}, dtype, Layout::channels_last);
    ConvLayer(w, {}, {}, WeightUse::repeated, &direct_across_filters).run(out, x);
    EXPECT_TRUE(is_close(out, reference_conv(x, w), 1e-2, 1));
  }
}

}  // namespace
}  // namespace stridewise::testing
