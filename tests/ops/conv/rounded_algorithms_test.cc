// The algorithms that rearrange a layer's products in order to take them in bfloat16.

#include <cmath>

#include "core/shape.h"
#include "ops/conv/algorithms.h"
#include "ops/conv/direct/rounded.h"
#include "ops/conv/direct/rounded_planes.h"
#include "ops/conv/reference.h"
#include "ops/conv/winograd/rounded.h"

namespace stridewise::testing {
namespace {

class RoundedAlgorithms : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!active_machine().rounds_activations()) {
      GTEST_SKIP() << "this processor does not multiply vectors of bfloat16";
    }
  }
  void TearDown() override { set_num_threads(0); }
};

// Sixteenths, of which even nine add up within bfloat16's eight bits.
void fill_coarsely(Random& random, const MutableView& view) {
  for_each_index(view.shape(), [&](const Dims& at) {
    view.set(at, static_cast<double>(random.between(1, 8) * random.pick({-1, 1})) / 16);
  });
}

// No algorithm has anything to round in such a case, so all must be as accurate as in float32.
// Returns whether `algorithm` was among them.
bool check_coarse_case(Random& random, ConvCase tested, const ConvAlgorithm& algorithm) {
  for (const MutableView& view : {tested.x, tested.w, tested.bias}) {
    fill_coarsely(random, view);
  }
  tested.options.precision = DType::bfloat16;
  tested.options.activation = random_activation(random);

  const ConvLayer layer(tested.w, tested.given_bias(), tested.options, WeightUse::repeated);
  const Dims shape = layer.output_shape(tested.x.shape());
  const GuardedView residual = random.input(shape, DType::float32);
  random.fill_uniform(residual);
  check_algorithms(random, tested, random.one_in(2) ? std::optional<View>(residual) : std::nullopt);

  const ConvProblem problem =
      layer.problem({TensorSpec::of(tested.x), TensorSpec::dense(DType::float32, shape)});
  return algorithm.cost(problem, layer.weights()) && algorithm.suits(problem, layer.weights());
}

Tensor run_with(const ConvAlgorithm& algorithm, const View& x, const View& w, ConvOptions options) {
  options.precision = DType::bfloat16;
  const ConvLayer layer(w, std::nullopt, options, WeightUse::repeated, &algorithm);
  Tensor out = Tensor::empty(layer.output_shape(x.shape()), DType::float32, Layout::channels_last);
  layer.run(out, x, std::nullopt);
  return out;
}

Tensor uniform(Random& random, const Dims& shape) {
  Tensor tensor = Tensor::empty(shape);
  random.fill_uniform(tensor);
  return tensor;
}

TEST_F(RoundedAlgorithms, WinogradIsExactWhereNothingNeedsRounding) {
  Random random(1);
  int taken = 0;
  for (int trial = 0; trial < 120 && !HasFailure(); ++trial) {
    const int64_t groups = random.pick({1, 1, 2});
    const int64_t channels = random.between(2, trial % 4 == 0 ? 70 : 9);
    const int64_t filters = groups * random.between(1, trial % 3 == 0 ? 140 : 20);
    const Dims input = {random.between(1, 2), groups * channels, random.between(3, 14),
                        random.between(3, 14)};
    const ConvCase tested = {
        random.input(input, DType::float32),
        random.input({filters, channels, 3, 3}, DType::float32),
        random.input(filters, DType::float32),
        random.one_in(2),
        {.pads = random.between(0, 2), .groups = groups, .pad_mode = random.pad_mode()}};
    taken += check_coarse_case(random, tested, rounded_winograd) ? 1 : 0;
  }
  EXPECT_GT(taken, 60);
}

TEST_F(RoundedAlgorithms, PlanesAreExactWhereNothingNeedsRounding) {
  Random random(2);
  int taken = 0;
  for (int trial = 0; trial < 400 && !HasFailure(); ++trial) {
    const Limits limits = random.pick<Limits>({{.channels = 7, .size = 20, .kernel = 7},
                                               {.groups = 1, .channels = 3, .filters = 150},
                                               {.spatial_rank = 1, .size = 99, .kernel = 9},
                                               {.spatial_rank = 3, .size = 5, .pad = 1}});
    taken += check_coarse_case(random, random_conv_case(random, limits), rounded_planes) ? 1 : 0;
  }
  EXPECT_GT(taken, 60);
}

TEST_F(RoundedAlgorithms, PlanesRoundEachOperandOnce) {
  Random random(3);
  const Tensor x = uniform(random, {1, 3, 90, 130});
  const Tensor w = uniform(random, {64, 3, 7, 7});
  const ConvOptions options = {.strides = 2, .pads = 3};
  EXPECT_TRUE(is_close(run_with(rounded_planes, x, w, options),
                       run_with(rounded_dot, x, w, options), 1e-6));
}

TEST_F(RoundedAlgorithms, WinogradErrsLessThanTwiceAsMuchAsPlainSums) {
  Random random(4);
  const Tensor x = uniform(random, {1, 96, 30, 30});
  const Tensor w = uniform(random, {48, 96, 3, 3});
  const Tensor expected = reference_conv(x, w, std::nullopt, {.pads = 1});
  constexpr double under_plain_error = 0.002;
  EXPECT_FALSE(is_close(run_with(rounded_dot, x, w, {.pads = 1}), expected, under_plain_error));
  EXPECT_TRUE(
      is_close(run_with(rounded_winograd, x, w, {.pads = 1}), expected, 2 * under_plain_error));
}

TEST_F(RoundedAlgorithms, AnInputChangesNoOutputBeyondItsWindows) {
  Random random(5);
  const Tensor x = uniform(random, {1, 3, 6, 7});
  const Tensor w = uniform(random, {20, 3, 3, 3});
  for (const ConvAlgorithm* algorithm : {&rounded_winograd, &rounded_planes}) {
    const Tensor clean = run_with(*algorithm, x, w, {.pads = 1});
    for_each_index(x.shape(), [&](const Dims& place) {
      const Tensor spoilt = copy(x);
      spoilt.set(place, infinity);
      const Tensor out = run_with(*algorithm, spoilt, w, {.pads = 1});
      for_each_index(out.shape(), [&](const Dims& at) {
        const bool covers = std::abs(at[2] - place[2]) <= 1 && std::abs(at[3] - place[3]) <= 1;
        const auto value = out.at(at).as<float>();
        ASSERT_TRUE(covers ? !std::isfinite(value) : value == clean.at(at).as<float>())
            << algorithm->name;
      });
    });
  }
}

// Rounded, the points of a masked kernel would let the masked inputs through.
TEST_F(RoundedAlgorithms, WinogradLeavesMaskedKernelsAlone) {
  Random random(6);
  const Tensor x = uniform(random, {1, 64, 14, 14});
  const Tensor w = uniform(random, {64, 64, 3, 3});
  const auto algorithm = [&] {
    const ConvLayer layer(w, std::nullopt, {.pads = 1, .precision = DType::bfloat16},
                          WeightUse::repeated);
    const TensorSpec spec = TensorSpec::dense(DType::float32, x.shape(), Layout::channels_last);
    ConvProblem problem = layer.problem({spec, spec});
    problem.machine.rates = generic_profile.rates;
    problem.machine.caches = {};
    return choose_conv(problem, layer.weights()).algorithm;
  };
  EXPECT_EQ(algorithm(), &rounded_winograd);
  copy_into(w.slice(2, {.start = 2}), Tensor::full({64, 64, 1, 3}, 0));
  EXPECT_EQ(algorithm(), &rounded_dot);
}

TEST_F(RoundedAlgorithms, LeaveABankOfFiltersOnASignalInFloat32) {
  Random random(8);
  const Tensor x = uniform(random, {1, 1, 4000});
  const Tensor w = uniform(random, {36, 1, 256});
  EXPECT_TRUE(is_close(conv(x, w, {}, {.strides = 64, .precision = DType::bfloat16}),
                       reference_conv(x, w, std::nullopt, {.strides = 64}), 1e-5));
}

// Their phases are layers whose outputs lie apart, or are shuffled into pixels.
TEST_F(RoundedAlgorithms, ServeTransposedLayers) {
  Random random(7);
  for (int trial = 0; trial < 30 && !HasFailure(); ++trial) {
    const int64_t channels = random.pick({3, 48});
    const Tensor x = random.one_in(2) ? Tensor::empty({1, channels, 12, 15})
                                      : Tensor::empty({1, channels, 12, 15}, DType::float32,
                                                      Layout::channels_last);
    const Tensor w = Tensor::empty({channels, random.pick({8, 40}), 6, 6});
    fill_coarsely(random, x);
    fill_coarsely(random, w);
    ConvTransposeOptions options = {.strides = 2, .pads = random.between(0, 2)};
    const Tensor expected = reference_conv_transpose(x, w, std::nullopt, options);
    options.precision = DType::bfloat16;
    EXPECT_TRUE(is_close(ConvTranspose(w, std::nullopt, options)(x), expected, 1e-5));
  }
}

}  // namespace
}  // namespace stridewise::testing
