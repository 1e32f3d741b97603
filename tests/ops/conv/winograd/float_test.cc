// What the cost model's choice would hide: every Winograd scheme, at the limits of its accuracy.

#include <algorithm>
#include <limits>
#include <thread>

#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/cases.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "ops/conv/winograd/cases.h"
#include "ops/conv/winograd/float.h"
#include "ops/conv/winograd/scheme.h"
#include "runtime/memory.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class Winograd : public OnEveryIsa {
 protected:
  Tensor uniform(const Dims& shape, Layout layout = Layout::row_major) {
    Tensor tensor = Tensor::empty(shape, DType::float32, layout);
    random_.fill_uniform(tensor);
    return tensor;
  }

  // Well within the promised bound, since these are only samples.
  static void check_every_scheme(const Tensor& x, const Tensor& w, const ConvOptions& options,
                                 double tolerance = 7e-6) {
    EXPECT_GT(check_schemes(x, w, options, tolerance, [](const WinogradScheme&) { return true; }),
              3);
  }

  static bool keeps_taps(const WinogradScheme& scheme) {
    return std::ranges::any_of(scheme, &WinogradAxis::keeps_taps);
  }

  // Returns how many were wanted.
  static int check_schemes(const Tensor& x, const Tensor& w, const ConvOptions& options,
                           double tolerance, bool (*is_wanted)(const WinogradScheme&)) {
    const Tensor expected = reference_conv(x, w, {}, options);
    EveryScheme every(x, w, {}, options);

    int schemes = 0;
    for (const WinogradScheme& scheme : every.schemes()) {
      if (is_wanted(scheme)) {
        EXPECT_TRUE(is_close(every.run(scheme), expected, tolerance)) << every.name();
        ++schemes;
      }
    }
    return schemes;
  }

 private:
  Random random_{1};
};
INSTANTIATE_ON_EVERY_ISA(Winograd);

TEST_P(Winograd, EverySchemeKeepsTheErrorBoundOnDeepSums) {
  check_every_scheme(uniform({1, 256, 8, 8}), uniform({4, 256, 3, 3}), {.pads = 1});
  check_every_scheme(uniform({1, 128, 6, 6}), uniform({4, 128, 5, 5}), {.pads = 2});
  check_every_scheme(uniform({1, 128, 4, 6, 4}), uniform({2, 128, 3, 3, 3}), {.pads = 1});
  check_every_scheme(uniform({1, 128, 60}), uniform({4, 128, 7}), {.pads = 3});
}

TEST_P(Winograd, EverySchemeTakesStridesDilationsAndLongKernels) {
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    check_every_scheme(uniform({2, 3, 17, 19}, layout), uniform({16, 3, 7, 7}),
                       {.strides = 2, .pads = 3});
    check_every_scheme(uniform({1, 10, 13, 23}, layout), uniform({32, 5, 3, 3}),
                       {.pads = 2, .dilations = {2, 3}, .groups = 2, .pad_mode = PadMode::reflect});
    check_every_scheme(uniform({3, 5, 150}, layout), uniform({7, 5, 20}),
                       {.strides = 3, .pads = 4, .dilations = 2, .pad_value = 0.5});
  }
}

TEST_P(Winograd, SkipsShortSegmentsOfWholeVectorsOfChannels) {
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    check_every_scheme(uniform({1, 48, 15, 18}, layout), uniform({40, 48, 3, 3}),
                       {.strides = 2, .pads = 1});
    check_every_scheme(uniform({1, 32, 11, 14}, layout), uniform({6, 16, 5, 4}),
                       {.strides = {2, 3}, .pads = 2, .groups = 2});
    check_every_scheme(uniform({2, 160, 41}, layout), uniform({5, 160, 11}), {.pads = 5});
  }
}

TEST_P(Winograd, FourOutputsWithStrideTwoTakeNineProducts) {
  const Tensor x = uniform({1, 16, 17, 17});
  const ConvLayer layer(uniform({16, 16, 3, 3}), {}, {.strides = 2});
  const ConvProblem problem =
      layer.problem({TensorSpec::of(x), TensorSpec::dense(DType::float32, {1, 16, 8, 8})});
  const WinogradAxis axis = {.tiles = {8, 4, 1}, .segments = {3, 2, 2}};

  const WinogradShape shape(problem, {axis, axis});
  EXPECT_EQ(shape.products, 9 * 9 * 16);
  EXPECT_EQ(shape.packed_weights, 9 * 9 * 16);
}

TEST_P(Winograd, TransformsWholeVectorsOfChannelsWhereTheyLie) {
  const Tensor x = uniform({2, 32, 23, 13}, Layout::channels_last);
  const Tensor w = uniform({16, 32, 3, 3});
  check_every_scheme(x, w, {.pads = 1});
  check_every_scheme(x, w, {.pads = 1, .pad_value = 2});
  check_every_scheme(x, w, {.pads = {{9, 2}, {3, 1}}, .pad_mode = PadMode::reflect});
  check_every_scheme(x.slice(2, {.step = -1}), uniform({6, 16, 3, 3}),
                     {.pads = 2, .dilations = 2, .groups = 2});
  check_every_scheme(uniform({1, 16, 9, 4, 5}, Layout::channels_last), uniform({3, 16, 3, 3, 3}),
                     {.pads = 1});
}

TEST_P(Winograd, KeptTapsServeSeveralPanelsRoundsAndPasses) {
  const Tensor x = uniform({1, 140, 9, 70}, Layout::channels_last);
  const Tensor w = uniform({70, 70, 3, 3});
  const ConvOptions options = {.pads = 1, .groups = 2};
  EXPECT_GT(check_schemes(x, w, options, 7e-6, keeps_taps), 3);
  EXPECT_GT(
      check_schemes(uniform({2, 70, 50}), uniform({20, 70, 3}), {.dilations = 2}, 7e-6, keeps_taps),
      0);
}

// The other taps are as small as they can be without the layer getting plain sums.
TEST_P(Winograd, EverySchemeKeepsTheErrorBoundOnACornerTap) {
  for (const int64_t taps : {3, 7}) {
    const Tensor w = uniform({16, 128, taps, taps});
    const Tensor corner = w.slice(2, {.stop = 1}).slice(3, {.stop = 1});
    for_each_index(corner.shape(), [&](const Dims& index) {
      corner.set(index, corner.at(index).as<float>() * static_cast<float>(3 * taps * taps));
    });
    check_every_scheme(uniform({1, 128, 14, 14}), w, {}, 1e-5);
  }
}

TEST_P(Winograd, AShortSegmentGivesTheSameBitsOnAnyThreadCount) {
  EveryScheme every(uniform({2, 32, 146}), uniform({64, 32, 22}), {}, {.pads = 10});
  for (const WinogradScheme& scheme : every.schemes()) {
    const std::vector<std::byte> on_one = storage_of(every.run(scheme, 1));
    EXPECT_TRUE(on_one == storage_of(every.run(scheme, 7)));
  }
}

TEST_P(Winograd, PacksBulkyWeightsAgainForAnOldPlan) {
  const Tensor x = uniform({1, 256, 4, 4});
  const Tensor w = uniform({128, 256, 3, 3});
  const Tensor out = Tensor::empty({1, 128, 4, 4});
  const ConvLayer layer(w, {}, {.pads = 1});
  const ConvProblem problem = layer.problem({TensorSpec::of(x), TensorSpec::of(out)});

  std::vector<std::unique_ptr<ConvPlan>> plans;
  for_each_winograd_scheme(problem, [&](const WinogradScheme& scheme) {
    plans.push_back(plan_winograd(problem, layer.weights(), scheme, 1));
  });
  ASSERT_GT(plans.size(), 4);

  // Only a second packing can see this.
  copy_into(w, Tensor::full(w.shape(), 0));
  const Buffer scratch(plans[0]->scratch_bytes());
  plans[0]->run(ConvOperands::of(x, out), scratch.data());
  EXPECT_TRUE(is_close(out, Tensor::full(out.shape(), 0), 0));
}

TEST_P(Winograd, InputsOfManySizesShareTwoSchemes) {
  for (const int64_t channels : {16, 96, 256}) {
    const Tensor w = uniform({channels, channels, 3, 3});
    const ConvLayer layer(w, {}, {.pads = 1}, WeightUse::varied, &winograd);
    for (int64_t size = 6; size < 30; size += 3) {
      const TensorSpec spec = TensorSpec::dense(DType::float32, {1, channels, size, 36 - size});
      EXPECT_THAT(std::string(layer.plan({spec, spec})->name()),
                  ::testing::AnyOf("winograd/2x2", "winograd/4x4"));
    }
  }
}

TEST_P(Winograd, IgnoresInputsThatNoOutputReads) {
  const Tensor x = uniform({1, 8, 13, 12});
  const Tensor huge = Tensor::full({1, 1, 1, 1}, 1e30);
  copy_into(x.slice(2, {.start = 9}), huge.broadcast_to({1, 8, 4, 12}));
  copy_into(x.slice(3, {.start = 11}), huge.broadcast_to({1, 8, 13, 1}));
  check_every_scheme(x, uniform({8, 8, 3, 3}), {.strides = {1, 2}, .pads = {{0, -4}, {0, 0}}});
}

TEST_P(Winograd, KeepsNonFiniteValuesInTheirWindows) {
  for (const float spoiler : {infinity, -infinity, std::numeric_limits<float>::quiet_NaN()}) {
    const Tensor x = uniform({1, 4, 9, 9}, Layout::channels_last);
    x.set({0, 2, 8, 4}, spoiler);

    // The activation hides minus infinity, but only after the transform has smeared it.
    check_every_scheme(x, uniform({16, 4, 3, 3}), {.activation = Activation::relu()});
  }
}

TEST_P(Winograd, SurvivesAnOverflowInTheTransform) {
  const Tensor w = Tensor::full({4, 1, 3, 3}, 0x1p-8);
  copy_into(w.slice(2, {.stop = 1}), Tensor::full({4, 1, 1, 3}, -0x1p-8));
  check_every_scheme(Tensor::full({1, 1, 8, 8}, 0x1p127), w, {});
}

TEST_P(Winograd, IsChosenForALargeLayerUnlessStrict) {
  const Tensor x = uniform({1, 64, 28, 28});
  const Tensor w = uniform({64, 64, 3, 3});
  const ConvSpecs specs = {TensorSpec::of(x), TensorSpec::of(x)};

  const ConvLayer usual(w, {}, {.pads = 1});
  const ConvLayer strict(w, {}, {.pads = 1, .strict = true});
  EXPECT_TRUE(usual.plan(specs)->name().starts_with("winograd"));
  EXPECT_TRUE(strict.plan(specs)->name().starts_with("direct"));
}

TEST_P(Winograd, NeedsAFewMegabytesPerThreadWhateverTheBatch) {
  const Tensor w = uniform({32, 512, 3, 3});
  const ConvLayer layer(w, {}, {.pads = 1}, WeightUse::repeated, &winograd);
  const Tensor one = Tensor::full({1, 1, 1, 1}, 0);
  set_num_threads(2);
  const auto plan = layer.plan({TensorSpec::of(one.broadcast_to({100, 512, 300, 300})),
                                TensorSpec::of(one.broadcast_to({100, 32, 300, 300}))});
  EXPECT_LT(plan->scratch_bytes(), 2 * (5 << 20));
}

TEST_P(Winograd, ServesManyThreadsAtOnce) {
  const Tensor x = uniform({1, 32, 20, 20});
  const Tensor w = uniform({48, 32, 3, 3});
  const Tensor expected = reference_conv(x, w, {}, {.pads = 1});
  const ConvLayer layer(w, {}, {.pads = 1}, WeightUse::repeated, &winograd);

  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 5; ++round) {
        const Tensor out = Tensor::empty(expected.shape());
        layer.run(out, x);
        EXPECT_TRUE(is_close(out, expected, 1e-5));
      }
    });
  }
}

}  // namespace
}  // namespace stridewise::testing
