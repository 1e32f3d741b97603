#include <cmath>

#include "core/fail.h"
#include "ops/conv/cases.h"
#include "ops/conv/reference.h"
#include "ops/conv/transposed/layer.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

using Overlaps = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Overlaps);

// Returns the algorithm.
std::string check_overlapping(Random& random, const Dims& input, const Dims& weight,
                              const ConvTransposeOptions& options) {
  const GuardedView x = random.input(input, DType::float32);
  const GuardedView w = random.input(weight, DType::float32);
  const GuardedView bias = random.input(weight[1], DType::float32);
  for (const MutableView& view : {x, w, bias}) {
    random.fill_uniform(view);
  }
  if (random.one_in(6)) {
    const MutableView& spoilt = random.one_in(2) ? x : w;
    Dims index = spoilt.shape();
    for (int64_t& entry : index) {
      entry = random.between(0, entry - 1);
    }
    spoilt.set(index, random.pick({HUGE_VAL, std::nan("")}));
  }

  const TransposedConvLayer layer(w, bias, options);
  const GuardedView out = random.output(layer.output_shape(input), DType::float32);
  const std::vector<std::byte> before = storage_of(out);
  set_num_threads(1);
  layer.run(out, x);
  const Tensor alone = copy(out);
  set_num_threads(3);
  layer.run(out, x);

  SCOPED_TRACE(concatenate(describe(x), ", w ", weight, ", strides ", options.strides));
  EXPECT_TRUE(is_close(out, reference_conv_transpose(x, w, bias, options),
                       tolerance_for(DType::float32), 0.25));
  EXPECT_TRUE(wrote_exactly(out, alone, before));
  return std::string(layer.plan({TensorSpec::of(x), TensorSpec::of(out)})->name());
}

TEST_P(Overlaps, MatchTheScatteringReference) {
  Random random(8);
  int overlapped = 0;
  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    ConvTransposeOptions options = {
        .strides = {}, .pads = {}, .output_padding = {}, .activation = random_activation(random)};
    Dims input = {random.between(1, 2), 0};
    Dims weight = {0, random.pick({1, 3, 7})};
    for (int64_t left = random.between(1, 2); left > 0; --left) {
      input.push_back(random.between(1, 12));
      options.strides.push_back(random.between(1, 4));
      weight.push_back(options.strides.back() + random.between(0, 4));
      options.output_padding.push_back(random.between(0, options.strides.back() - 1));
      options.pads.push_back(
          {random.between(0, weight.back() / 2), random.between(-7, (weight.back() - 1) / 2)});
    }
    input[1] = weight[0] = 128 / element_count(options.strides) + random.between(0, 9);
    overlapped += check_overlapping(random, input, weight, options) == "overlaps" ? 1 : 0;
  }
  EXPECT_GT(overlapped, 150);
}

TEST_P(Overlaps, JoinTheirTiles) {
  Random random(9);
  EXPECT_EQ(check_overlapping(random, {1, 16, 35, 95}, {16, 4, 4, 5}, {.strides = 2, .pads = 1}),
            "overlaps");
  EXPECT_EQ(
      check_overlapping(random, {2, 8, 700}, {8, 1, 250}, {.strides = 60, .pads = {{130, -300}}}),
      "overlaps");
}

TEST(OverlapsChoice, LeavesWindowsThatAreHugeOrMostlyCutOff) {
  const auto algorithm = [](const Dims& input, const Dims& weight,
                            const ConvTransposeOptions& options) {
    const TransposedConvLayer layer(Tensor::full(weight, 1), std::nullopt, options);
    return std::string(layer
                           .plan({TensorSpec::dense(DType::float32, input),
                                  TensorSpec::dense(DType::float32, layer.output_shape(input))})
                           ->name());
  };
  EXPECT_EQ(algorithm({1, 1, 96, 96}, {1, 1, 16, 16}, {.strides = 8}), "overlaps");
  EXPECT_EQ(algorithm({1, 1, 96, 96}, {1, 1, 128, 128}, {.strides = 8}), "phases");
  EXPECT_EQ(algorithm({1, 128, 9, 9}, {128, 1, 9, 9}, {.pads = 8}), "phases");
}

}  // namespace
}  // namespace stridewise::testing
