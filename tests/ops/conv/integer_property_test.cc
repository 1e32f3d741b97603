// Every algorithm for 8-bit convolution against the reference, on random views.

#include <algorithm>
#include <cmath>

#include "core/dtype.h"
#include "core/shape.h"
#include "ops/conv/algorithms.h"
#include "ops/conv/reference.h"

namespace stridewise::testing {
namespace {

class IntegerConvProperty : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(IntegerConvProperty);

// Symmetric weights and plain 3x3 windows have algorithms of their own, and are rare by chance.
ConvCase random_quantized_case(Random& random) {
  const bool is_plain = random.one_in(3);
  const Limits limits =
      is_plain ? random.pick<Limits>(
                     {{.channels = 70, .filters = 80, .step = 1}, {.size = 40, .step = 1}})
      : random.one_in(6)
          ? Limits{.groups = 9, .channels = 1, .filters = 2, .size = 50, .kernel = 6, .step = 2}
          : varied_limits(random);
  const DType x_type = random.pick({DType::int8, DType::uint8});
  const DType w_type = random.pick({DType::int8, DType::uint8});

  ConvCase made = random_conv_case(random, limits, x_type, w_type);
  while (is_plain && made.w.shape()[2] * made.w.shape()[3] != 9) {
    made = random_conv_case(random, limits, x_type, w_type);
  }
  if (random.one_in(2)) {
    made.options.quantization.w_zero_points = {w_type == DType::uint8 ? 128 : 0};
  }
  if (random.one_in(4)) {
    made.options.quantization.x_padding = random.element(x_type).as<int32_t>();
  }
  return made;
}

TEST_P(IntegerConvProperty, IntegerSumsAreExact) {
  Random random(12);
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    check_algorithms(random, random_quantized_case(random));
  }
}

// `integer/channels` takes these too.
TEST_P(IntegerConvProperty, NarrowGroupsWithAsManyFiltersAsChannels) {
  Random random(31);
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const int64_t width = random.pick({4, 8, 16});
    const int64_t groups = random.between(1, 160 / width);
    const DType dtype = random.pick({DType::uint8, DType::int8});
    check_algorithms(
        random, {random.input({random.between(1, 2), groups * width, random.between(3, 9),
                               random.between(3, 9)},
                              dtype),
                 random.input({groups * width, width, random.between(1, 3), random.between(1, 3)},
                              DType::int8),
                 random.input(groups * width, DType::int32),
                 false,
                 {.strides = random.between(1, 2),
                  .pads = random.between(0, 1),
                  .groups = groups,
                  .quantization = {.x_zero_point = random.element(dtype).as<int32_t>()}}});
  }
}

// These are read where they lie if their pixels are whole words.
TEST_P(IntegerConvProperty, PointwiseOnDenseChannelsOfBytes) {
  Random random(29);
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const Dims shape = {random.between(1, 2), 2 * random.between(1, 40), random.between(1, 9),
                        random.between(1, 30)};
    const DType dtype = random.pick({DType::uint8, DType::int8});
    const GuardedBytes storage(byte_count(shape, dtype), random.one_in(2));
    const int64_t filters = random.between(1, 90);
    const ConvCase tested = {
        {MutableView(storage.bytes(), dtype, shape, dense_strides(shape, Layout::channels_last)),
         storage},
        random.input({filters, shape[1], 1, 1}, DType::int8),
        random.input(filters, DType::int32),
        false,
        {.quantization = {.x_zero_point = random.element(dtype).as<int32_t>(),
                          .w_zero_points = {random.pick({0, 3})}}}};
    copy_into(tested.x, random.input(shape, dtype));
    check_algorithms(random, tested);
  }
}

// Scales are powers of two, so the right code is beyond doubt and ties are common.
TEST_P(IntegerConvProperty, RequantisedCodesAreExact) {
  Random random(13);
  for (int trial = 0; trial < 100 && !HasFailure(); ++trial) {
    ConvCase tested = random_quantized_case(random);
    const Tensor sums = reference_conv(tested.x, tested.w, tested.given_bias(), tested.options);

    Quantization& rule = tested.options.quantization;
    rule.x_scale = 0.5;
    rule.y_scale = 4;
    rule.y_dtype = random.pick({DType::int8, DType::uint8});
    rule.y_zero_point = random.element(rule.y_dtype).as<int32_t>();
    while (std::ssize(rule.w_scales) < sums.shape()[1]) {
      rule.w_scales.push_back(std::ldexp(1.0F, -static_cast<int>(random.between(0, 8))));
    }
    tested.options.activation =
        random.pick<Activation>({{}, Activation::relu(), Activation::clip(-90, 202)});

    const double lowest = rule.y_dtype == DType::int8 ? -128 : 0;
    for_each_index(sums.shape(), [&](const Dims& index) {
      const double real = sums.at(index).as<double>() * rule.x_scale * rule.w_scales[index[1]];
      const double steps =
          std::nearbyint(activate(tested.options.activation, real) / *rule.y_scale);
      sums.set(index, std::clamp(steps + rule.y_zero_point, lowest, lowest + 255));
    });
    check_algorithms(random, tested, std::nullopt, [&](const View& out, bool /*is_transformed*/) {
      return is_close(out, sums, 0);
    });
  }
}

// The scales are powers of two again, so only a curve's own rounding can move a result, and only
// one that lies next to a tie.
TEST_P(IntegerConvProperty, RequantisedLayersTakeAResidualAndAnyActivation) {
  Random random(19);
  for (int trial = 0; trial < 100 && !HasFailure(); ++trial) {
    ConvCase tested = random_quantized_case(random);
    const Tensor steps = reference_conv(tested.x, tested.w, tested.given_bias(), tested.options);
    const GuardedView added = random.input(steps.shape(), random.pick({DType::int8, DType::uint8}));
    const auto residual = random.one_in(3) ? std::nullopt : std::optional<View>(added);

    Quantization& rule = tested.options.quantization;
    rule.x_scale = 0.25;
    rule.y_scale = 0x1p-5F;
    rule.y_dtype = random.pick({DType::int8, DType::uint8});
    rule.y_zero_point = random.element(rule.y_dtype).as<int32_t>();
    rule.residual_scale = 0x1p-6F;
    rule.residual_zero_point = random.element(added.dtype()).as<int32_t>();
    while (std::ssize(rule.w_scales) < steps.shape()[1]) {
      rule.w_scales.push_back(std::ldexp(1.0F, -static_cast<int>(random.between(11, 16))));
    }
    tested.options.activation = random_activation(random);

    const double lowest = rule.y_dtype == DType::int8 ? -128 : 0;
    for_each_index(steps.shape(), [&](const Dims& index) {
      double real = steps.at(index).as<double>() * rule.x_scale * rule.w_scales[index[1]];
      if (residual) {
        real += (added.at(index).as<double>() - rule.residual_zero_point) * rule.residual_scale;
      }
      const double unrounded = activate(tested.options.activation, real) / *rule.y_scale;
      steps.set(index, std::clamp(unrounded + rule.y_zero_point, lowest, lowest + 255));
    });
    check_algorithms(random, tested, residual, [&](const View& out, bool /*is_transformed*/) {
      double worst = 0;
      for_each_index(steps.shape(), [&](const Dims& index) {
        worst =
            std::max(worst, std::abs(out.at(index).as<double>() - steps.at(index).as<double>()));
      });
      return ::testing::AssertionResult(worst <= 0.5001) << worst << " steps off";
    });
  }
}

}  // namespace
}  // namespace stridewise::testing
