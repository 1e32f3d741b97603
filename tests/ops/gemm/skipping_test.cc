#include "ops/gemm/skipping.h"

#include <cmath>
#include <vector>

#include "ops/conv/direct/float.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "ops/gemm/blocks.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class Skipping : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Skipping);

Tensor uniform_tensor(Random& random, const Dims& shape) {
  Tensor tensor = Tensor::empty(shape);
  random.fill_uniform(tensor);
  return tensor;
}

// [1, channels, pixels], channels-last. Some stretches of pixels have no zeros, and some no others.
Tensor rectified_pixels(Random& random, int64_t channels, int64_t pixels) {
  const Tensor x = uniform_tensor(random, {1, pixels, channels});
  auto* value = static_cast<float*>(x.data());
  int64_t percent_kept = 15;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    percent_kept = random.one_in(20) ? random.pick({0, 15, 15, 100}) : percent_kept;
    for (int64_t channel = 0; channel < channels; ++channel, ++value) {
      *value *= random.between(1, 100) <= percent_kept ? 1.0F : 0.0F;
    }
  }
  return x.permute({0, 2, 1});
}

Tensor run_pointwise(const View& x, const View& w, const View& bias, const View& residual,
                     WeightUse use) {
  const ConvLayer layer(w, bias, {.activation = Activation::relu()}, use, &direct_across_filters);
  Tensor out = Tensor::empty({1, x.shape()[2], w.shape()[0]}).permute({0, 2, 1});
  layer.run(out, x, residual);
  return out;
}

// Weights that serve once are never examined, so those layers multiply every zero.
TEST_P(Skipping, ChangesNoBitOfALayer) {
  Random random(1);
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    const int64_t channels = random.between(30, 450);
    const int64_t filters = random.between(30, 200);
    const int64_t pixels = random.between(14, 90);
    const Tensor x = rectified_pixels(random, channels, pixels);
    const Tensor w = uniform_tensor(random, {filters, channels, 1});
    const Tensor bias = uniform_tensor(random, filters);
    const Tensor residual = uniform_tensor(random, {1, pixels, filters}).permute({0, 2, 1});

    set_num_threads(static_cast<int>(random.between(1, 4)));
    const Tensor skipped = run_pointwise(x, w, bias, residual, WeightUse::repeated);
    EXPECT_EQ(storage_of(skipped),
              storage_of(run_pointwise(x, w, bias, residual, WeightUse::single)));
    EXPECT_TRUE(is_close(skipped,
                         reference_conv(x, w, bias, {.activation = Activation::relu()}, residual),
                         1e-5, 1));
  }
}

TEST_P(Skipping, ZeroTimesAnInfiniteWeightIsStillNaN) {
  const Tensor x = Tensor::full({1, 32, 64}, 0).permute({0, 2, 1});
  const Tensor w = Tensor::full({64, 64, 1}, 1);
  w.set({3, 7, 0}, INFINITY);
  const Tensor zeros = Tensor::full({1, 32, 64}, 0).permute({0, 2, 1});
  const Tensor out = run_pointwise(x, w, Tensor::full(64, 2), zeros, WeightUse::repeated);
  EXPECT_TRUE(std::isnan(out.at({0, 3, 20}).as<float>()));
  EXPECT_EQ(out.at({0, 4, 20}).as<float>(), 2);
}

TEST_P(Skipping, ListsTheStepsThatAnyLineOfATileNeeds) {
  if (kernels::table<kernels::GemmKernels>(GetParam()).skipping.run == nullptr) {
    GTEST_SKIP();
  }
  constexpr int64_t lines = 17;
  constexpr int64_t depth = 35;
  const PackedPanels weights(Tensor::full({64, depth}, 1), {}, {.width = 64, .granule = 16});
  const ZeroSkipping skipping(weights, lines, 64, depth, GetParam());
  const GuardedBytes scratch(skipping.scratch_bytes(), true);

  std::vector<float> input(lines * depth);
  input[0 * depth + 2] = 1;
  input[1 * depth + 5] = -0.0F;
  input[3 * depth + 34] = NAN;
  input[16 * depth + 16] = 1e-42F;
  const std::vector<int64_t> line_offsets = even_offsets(lines, depth);
  const std::vector<int64_t> steps = even_offsets(depth, 1);
  kernels::GemmPanel panel = {input.data(), line_offsets.data(), lines, 1, steps.data(), depth,
                              true};
  ASSERT_TRUE(skipping.prepare(panel, 64, scratch.bytes().data()));
  EXPECT_EQ(std::vector(panel.listed_steps, panel.listed_steps + 8),
            (std::vector<int32_t>{2, 2, 34, 0, 0, 0, 1, 16}));

  std::ranges::fill(input, 1);
  EXPECT_FALSE(skipping.prepare(panel, 64, scratch.bytes().data()));
}

}  // namespace
}  // namespace stridewise::testing
