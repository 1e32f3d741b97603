// Every convolution algorithm against the reference, on random views.

#include <algorithm>
#include <limits>

#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class ConvProperty : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(ConvProperty);

// The largest that each number may be.
struct Limits {
  int spatial_rank = 2;
  int64_t groups = 3;
  int64_t channels = 5;
  int64_t filters = 20;
  int64_t size = 9;
  int64_t kernel = 3;
  int64_t step = 3;
  int64_t pad = 3;
};

struct Case {
  GuardedView x;
  GuardedView w;
  GuardedView bias;
  bool has_bias;
  ConvOptions options;
};

Case random_case(Random& random, const Limits& limits) {
  ConvOptions options = {.strides = {},
                         .pads = {},
                         .dilations = {},
                         .groups = random.between(1, limits.groups),
                         .pad_mode = random.pad_mode(),
                         .pad_value = random.pick({0.0, 0.0, -0.75})};
  const int64_t channels = random.between(1, limits.channels);
  Dims input = {random.between(1, 2), options.groups * channels};
  Dims weight = {options.groups * random.between(1, limits.filters), channels};

  for (int axis = 0; axis < limits.spatial_rank; ++axis) {
    input.push_back(random.between(1, limits.size));
    weight.push_back(random.between(1, limits.kernel));
    options.strides.push_back(random.one_in(2) ? 1 : random.between(1, limits.step));
    options.dilations.push_back(random.one_in(2) ? 1 : random.between(1, limits.step));

    const int64_t span = options.dilations.back() * (weight.back() - 1) + 1;
    const int64_t before = random.one_in(3) ? 0 : random.between(-(input.back() > 2), limits.pad);
    const int64_t after = random.one_in(3) ? 0 : random.between(-(input.back() > 2), limits.pad);
    options.pads.push_back({before, std::max(after, span - input.back() - before)});
  }

  const Case made = {random.input(input, DType::float32), random.input(weight, DType::float32),
                     random.input(weight[0], DType::float32), random.one_in(2), options};
  for (const MutableView& view : {made.x, made.w, made.bias}) {
    random.fill_uniform(view);
  }
  return made;
}

std::string describe(const Case& tested) {
  std::string text =
      concatenate("x ", testing::describe(tested.x), ", w ", testing::describe(tested.w),
                  ", strides ", tested.options.strides, ", dilations ", tested.options.dilations,
                  ", ", tested.options.pad_mode);
  for (const Padding& padding : tested.options.pads) {
    text += concatenate(" (", padding.before, ", ", padding.after, ")");
  }
  return text;
}

// Each algorithm must match the reference, give the same bits on more threads, and leave the
// output's gaps alone.
void check_algorithms(Random& random, const Case& tested) {
  const auto bias = tested.has_bias ? std::optional<View>(tested.bias) : std::nullopt;
  const Tensor expected = reference_conv(tested.x, tested.w, bias, tested.options);
  const ConvLayer layer(tested.w, bias, tested.options);

  for (const ConvAlgorithm* algorithm : conv_algorithms()) {
    const GuardedView out = random.output(expected.shape(), DType::float32);
    if (!algorithm->cost(layer.problem(TensorSpec::of(tested.x), TensorSpec::of(out)))) {
      continue;
    }
    SCOPED_TRACE(concatenate(algorithm->name, ": ", describe(tested)));
    const std::vector<std::byte> before = storage_of(out);

    set_num_threads(1);
    layer.run(out, tested.x, algorithm);
    ASSERT_TRUE(is_close(out, expected, 2e-6, 0.25));

    const Tensor first = copy(out);
    std::copy(before.begin(), before.end(), out.storage().begin());
    set_num_threads(static_cast<int>(random.between(2, 5)));
    layer.run(out, tested.x, algorithm);
    ASSERT_TRUE(wrote_exactly(out, first, before));
  }
}

void check_random_cases(uint64_t seed, int trials, const Limits& limits) {
  Random random(seed);
  for (int trial = 0; trial < trials && !::testing::Test::HasFailure(); ++trial) {
    check_algorithms(random, random_case(random, limits));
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

TEST_P(ConvProperty, Depthwise) {
  check_random_cases(5, 100, {.groups = 100, .channels = 1, .filters = 1, .size = 14, .kernel = 5});
}

TEST_P(ConvProperty, ManyPanelsAndPasses) {
  check_random_cases(6, 20, {.groups = 2, .channels = 200, .filters = 100, .size = 6, .pad = 1});
  check_random_cases(7, 10,
                     {.spatial_rank = 1, .channels = 2, .filters = 3, .size = 200, .kernel = 1500});
}

TEST_P(ConvProperty, ManyBlocks) {
  check_random_cases(8, 12, {.groups = 1, .channels = 4, .filters = 8, .size = 160});
  check_random_cases(9, 12, {.spatial_rank = 1, .groups = 1, .filters = 8, .size = 20'000});
}

TEST_P(ConvProperty, NonFiniteValuesReachOnlyTheirWindows) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Random random(10);
  for (int trial = 0; trial < 100 && !HasFailure(); ++trial) {
    const int64_t width = random.pick({1, 5});
    const Case tested = random_case(random, {.channels = width, .filters = width});
    const MutableView& spoiled = random.one_in(2) ? tested.x : tested.w;

    Dims index;
    for (const int64_t size : spoiled.shape()) {
      index.push_back(random.between(0, size - 1));
    }
    spoiled.set(index, random.pick({infinity, -infinity, std::numeric_limits<float>::quiet_NaN()}));
    check_algorithms(random, tested);
  }
}

}  // namespace
}  // namespace stridewise::testing
