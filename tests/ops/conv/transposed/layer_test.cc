#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/cases.h"
#include "ops/conv/reference.h"
#include "ops/conv/transposed/geometry.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

class ConvTransposeProperty : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(ConvTransposeProperty);

std::string spread(const ConvTransposeOptions& options) {
  const Tensor x = Tensor::of<float>({1, 2, 3}).reshape({1, 1, 3});
  const Tensor w = Tensor::of<float>({1, 10, 100}).reshape({1, 1, 3});
  return to_string(conv_transpose(x, w, {}, options).reshape(-1));
}

TEST(ConvTranspose, SpreadsEachInputOverTheOutput) {
  EXPECT_EQ(spread({}), "[1, 12, 123, 230, 300]");
  EXPECT_EQ(spread({.strides = 2}), "[1, 10, 102, 20, 203, 30, 300]");
  EXPECT_EQ(spread({.strides = 4}), "[1, 10, 100, 0, 2, 20, 200, 0, 3, 30, 300]");
  EXPECT_EQ(spread({.strides = 2, .dilations = 2}), "[1, 0, 12, 0, 123, 0, 230, 0, 300]");
}

TEST(ConvTranspose, PadsCutAndOutputPaddingExtends) {
  EXPECT_EQ(spread({.strides = 2, .pads = 1, .output_padding = 1}), "[10, 102, 20, 203, 30, 300]");
  EXPECT_EQ(spread({.pads = {{-1, 3}}}), "[0, 1, 12]");
}

TEST(ConvTranspose, SameGivesInputTimesStride) {
  EXPECT_EQ(spread({.strides = 2, .auto_pad = AutoPad::same_upper}), "[1, 10, 102, 20, 203, 30]");
  EXPECT_EQ(spread({.strides = 2, .auto_pad = AutoPad::same_lower}), "[10, 102, 20, 203, 30, 300]");
  EXPECT_EQ(spread({.strides = 2, .auto_pad = AutoPad::same_upper, .output_padding = 1}),
            "[10, 102, 20, 203, 30, 300]");
  EXPECT_EQ(pads_for_output_size({1, 1, 3}, {1, 1, 3}, {.strides = 2}, 4), (Pads{{2, 1}}));
}

TEST(ConvTranspose, GrowsOnlyAtTheEnd) {
  for (const AutoPad rule : {AutoPad::same_upper, AutoPad::same_lower}) {
    EXPECT_EQ(spread({.strides = 5, .auto_pad = rule}),
              "[1, 10, 100, 0, 0, 2, 20, 200, 0, 0, 3, 30, 300, 0, 0]");
  }
  EXPECT_EQ(pads_for_output_size({1, 1, 3}, {1, 1, 3}, {.strides = 2}, 10), (Pads{{0, -3}}));
}

// Each output of `conv` for one input is an input's weight in one output of the transpose.
TEST(ConvTranspose, SameIsTheTransposeOfSame) {
  Random random(3);
  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    const AutoPad rule = random.pick({AutoPad::same_upper, AutoPad::same_lower});
    const int64_t stride = random.between(1, 6);
    const int64_t dilation = random.between(1, 3);
    const int64_t size = random.between(1, 4);
    const Tensor w = Tensor::empty({1, 1, random.between(1, 5)});
    random.fill_uniform(w);

    const auto identity = [](int64_t count) {
      Tensor matrix = Tensor::full({count, 1, count}, 0);
      copy_into(matrix.as_strided(count, count + 1, 0), Tensor::full(count, 1));
      return matrix;
    };
    const Tensor forward = conv(identity(size * stride), w, {},
                                {.strides = stride, .auto_pad = rule, .dilations = dilation});
    const Tensor transposed = conv_transpose(
        identity(size), w, {}, {.strides = stride, .auto_pad = rule, .dilations = dilation});
    EXPECT_TRUE(is_close(transposed, forward.permute({2, 1, 0}), 0));
  }
}

TEST(ConvTranspose, AHugeStrideCostsNothing) {
  constexpr int64_t huge = int64_t{1} << 40;
  EXPECT_EQ(spread({.strides = huge, .pads = huge - 1}), "[0, 2, 20, 200, 0]");
}

TEST(ConvTranspose, TakesEmptyTensors) {
  const Tensor bias = Tensor::of<float>({5});
  EXPECT_EQ(to_string(conv_transpose(Tensor::empty({1, 0, 1}), Tensor::empty({0, 1, 2}), bias)),
            "[[[5, 5]]]");
  EXPECT_EQ(conv_transpose(Tensor::empty({0, 1, 2}), Tensor::full({1, 3, 2}, 1)).shape(),
            (Dims{0, 3, 3}));
}

TEST(ConvTranspose, RefusesBadArguments) {
  const Tensor x = Tensor::full({1, 4, 3}, 1);
  const Tensor w = Tensor::full({4, 3, 2}, 1);
  EXPECT_REFUSED(conv_transpose(x, w, {}, {.groups = 3}),
                 "conv_transpose: groups (3) must divide the 4 input channels");
  EXPECT_REFUSED(conv_transpose(x, w, Tensor::full(3, 0), {.groups = 2}),
                 "bias must have shape [6]");
  EXPECT_REFUSED(conv_transpose(x.slice(1, {.stop = 2}), w),
                 "has 2 channels, but w of shape [4, 3, 2] expects 4");
  EXPECT_REFUSED(conv_transpose(x, w, {}, {.pads = 3}), "cut more than the 4 outputs");
  EXPECT_REFUSED(conv_transpose(x, w, {}, {.output_padding = -1}),
                 "output_padding must be at least 0");
  EXPECT_REFUSED(conv_transpose(x, w, {}, {.strides = INT64_MAX}), "too large");
  EXPECT_REFUSED(conv_transpose(x, Tensor::empty(w.shape(), DType::int16)), "got int16");
  EXPECT_REFUSED(conv_transpose(x, Tensor::empty(w.shape(), DType::int8)),
                 "x must have type int8 or uint8 when w is int8");
  EXPECT_REFUSED(conv_transpose(x, Tensor::empty(w.shape(), DType::int8), {},
                                {.groups = 2, .quantization = {.w_scales = {1, 2, 3, 4}}}),
                 "one for each of the 6 output channels");
}

struct RandomLayer {
  Dims input;
  Dims weight;
  ConvTransposeOptions options;
};

RandomLayer random_layer(Random& random, const Activation& activation = {}) {
  ConvTransposeOptions options = {.strides = {},
                                  .pads = {},
                                  .dilations = {},
                                  .groups = random.between(1, 3),
                                  .output_padding = {},
                                  .activation = activation};
  Dims input = {random.between(1, 2), options.groups * random.between(1, 3)};
  Dims weight = {input[1], random.between(1, 5)};

  const int64_t spatial_rank = random.between(1, 3);
  for (int axis = 0; axis < spatial_rank; ++axis) {
    input.push_back(random.between(1, spatial_rank == 1 ? 40 : 7 - spatial_rank));
    weight.push_back(random.between(1, 7 - spatial_rank));
    options.strides.push_back(random.between(1, 5 - spatial_rank));
    options.dilations.push_back(random.one_in(2) ? 1 : random.between(1, 5 - spatial_rank));
    options.output_padding.push_back(random.between(0, 1));
    options.pads.push_back(
        {random.between(-1, weight.back() / 2), random.between(-1, (weight.back() - 1) / 2)});
  }
  return {input, weight, options};
}

void check_random_case(Random& random, bool has_non_finite_weight = false) {
  const DType dtype = random.pick(
      {DType::float16, DType::bfloat16, DType::float32, DType::float32, DType::float64});
  const auto [input, weight, options] = random_layer(random, random_activation(random));

  const GuardedView x = random.input(input, dtype);
  const GuardedView w = random.input(weight, dtype);
  const GuardedView bias = random.input(weight[1] * options.groups, dtype);
  const Dims shape = TransposedGeometry(input, weight, options).output_shape;
  const GuardedView added = random.input(shape, dtype);
  for (const MutableView& view : {x, w, bias, added}) {
    random.fill_uniform(view);
  }
  if (has_non_finite_weight) {
    Dims index;
    for (const int64_t size : weight) {
      index.push_back(random.between(0, size - 1));
    }
    w.set(index, random.pick({HUGE_VAL, std::nan("")}));
  }

  const auto residual = random.one_in(2) ? std::optional<View>(added) : std::nullopt;
  const GuardedView out = random.output(shape, dtype);
  const std::vector<std::byte> before = storage_of(out);
  conv_transpose_into(out, x, w, bias, options, residual);

  SCOPED_TRACE(concatenate(describe(x), ", w ", weight, ", strides ", options.strides,
                           ", dilations ", options.dilations));
  EXPECT_TRUE(is_close(out, reference_conv_transpose(x, w, bias, options, residual),
                       tolerance_for(dtype), 0.25));
  EXPECT_TRUE(wrote_exactly(out, copy(out), before));
}

TEST_P(ConvTransposeProperty, MatchesTheScatteringReference) {
  Random random(1);
  for (int trial = 0; trial < 300 && !HasFailure(); ++trial) {
    check_random_case(random);
  }
}

TEST_P(ConvTransposeProperty, ANonFiniteWeightReachesOnlyTheOutputsOfItsTap) {
  Random random(4);
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    check_random_case(random, /*has_non_finite_weight=*/true);
  }
}

// The same layer with a stride of 1, on a copy of `x` whose gaps and borders are filled in.
Tensor reference_with_padding(const View& x, const View& w, const View& bias,
                              ConvTransposeOptions options) {
  Dims shape = x.shape();
  Dims borders = {0, 0};
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    borders.push_back(options.dilations[axis] * w.shape()[2 + axis] + 2);
    shape[2 + axis] = (shape[2 + axis] - 1) * options.strides[axis] + 1 + 2 * borders.back();
    options.pads[axis].before += borders.back();
    options.pads[axis].after += borders.back();
  }

  const Tensor filled = Tensor::full(shape, *options.quantization.x_padding, x.dtype());
  Tensor inputs = filled;
  for (int axis = 2; axis < x.rank(); ++axis) {
    inputs = inputs.slice(axis, {borders[axis], -borders[axis], options.strides[axis - 2]});
  }
  copy_into(inputs, x);
  options.strides = 1;
  return reference_conv_transpose(filled, w, bias, options);
}

TEST_P(ConvTransposeProperty, IntegersAreExact) {
  Random random(5);
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    auto [input, weight, options] = random_layer(random);
    if (trial % 5 == 0) {
      // Enough filters, with one window, for the phases of a row to be joined.
      weight[1] *= 8;
      weight.back() = options.strides.back() = 2;
      options.dilations.back() = 1;
      options.pads.back() = options.output_padding.back() = 0;
    }
    const GuardedView x = random.input(input, random.pick({DType::int8, DType::uint8}));
    const GuardedView w = random.input(weight, random.pick({DType::int8, DType::uint8}));
    const Tensor bias = Tensor::empty(weight[1] * options.groups, DType::int32);

    Quantization& rule = options.quantization;
    rule.x_zero_point = random.element(x.dtype()).as<int32_t>();
    for (int64_t filter = 0; filter < bias.size(); ++filter) {
      bias.set(filter, random.between(-50'000, 50'000));
      rule.w_zero_points.push_back(random.element(w.dtype()).as<int32_t>());
    }
    if (input.size() < 5 && random.one_in(2)) {
      rule.x_padding = random.element(x.dtype()).as<int32_t>();
    }

    const Tensor expected = rule.x_padding ? reference_with_padding(x, w, bias, options)
                                           : reference_conv_transpose(x, w, bias, options);
    const GuardedView out = random.output(expected.shape(), DType::int32);
    conv_transpose_into(out, x, w, bias, options);
    EXPECT_TRUE(is_close(out, expected, 0));

    // Powers of two leave no doubt about the rounding.
    rule.y_scale = 4;
    rule.y_zero_point = 100;
    while (std::ssize(rule.w_scales) < bias.size()) {
      rule.w_scales.push_back(std::ldexp(1.0F, -static_cast<int>(random.between(4, 9))));
    }
    for_each_index(expected.shape(), [&](const Dims& index) {
      const double real = expected.at(index).as<double>() * rule.w_scales[index[1]];
      expected.set(index, std::clamp(std::nearbyint(real / 4) + 100, 0.0, 255.0));
    });
    EXPECT_TRUE(is_close(ConvTranspose(w, bias, options)(x), expected, 0));
  }
}

// The phases of a row share their window, and the result is row-major.
TEST_P(ConvTransposeProperty, JoinsThePhasesOfARow) {
  Random random(2);
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    const DType dtype = random.pick({DType::float16, DType::float32, DType::float32});
    const int64_t stride = random.pick({2, 4});
    const int64_t taps = random.between(1, 3);
    const ConvTransposeOptions options = {.strides = {random.between(1, 2), stride},
                                          .pads = {0, {(taps - 1) * stride, 0}},
                                          .groups = random.between(1, 2),
                                          .activation = random_activation(random)};

    const Tensor x =
        Tensor::empty({2, options.groups * random.between(1, 20), 3, random.between(1, 19)}, dtype);
    const Tensor w = Tensor::empty({x.shape()[1], random.between(8, 40), 2, taps * stride}, dtype);
    const Tensor bias = Tensor::empty(w.shape()[1] * options.groups, dtype);
    const GuardedView added =
        random.input(TransposedGeometry(x.shape(), w.shape(), options).output_shape, dtype);
    for (const MutableView& view : std::initializer_list<MutableView>{x, w, bias, added}) {
      random.fill_uniform(view);
    }
    if (random.one_in(4)) {
      w.set({0, 1, 1, random.between(0, taps * stride - 1)}, HUGE_VAL);
    }

    const auto residual = random.one_in(2) ? std::optional<View>(added) : std::nullopt;
    EXPECT_TRUE(is_close(conv_transpose(x, w, bias, options, residual),
                         reference_conv_transpose(x, w, bias, options, residual),
                         tolerance_for(dtype, true), 0.25));
  }
}

}  // namespace
}  // namespace stridewise::testing
