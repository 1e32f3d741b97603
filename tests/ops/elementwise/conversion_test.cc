// Cast and the quantisation operators.

#include "core/dtype.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/quantize.h"
#include "ops/elementwise/unary.h"

namespace stridewise::testing {
namespace {

using Conversion = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Conversion);

constexpr int64_t no = 0;

Tensor cast(const View& x, DType to, AttributeList attributes = {}) {
  attributes.emplace_back("to", to);
  return result_of("Cast", {x}, attributes);
}

// Without saturation of small floats. A long double holds every 64-bit integer.
Scalar converted(const Scalar& value, DType to) {
  const auto number = value.as<double>();
  if (to == DType::boolean) {
    return number != 0;
  }
  if (is_floating_point(to)) {
    if (to == DType::float8_e8m0 && number < 0x1p-127) {
      return not_a_number;
    }
    return std::isnan(number) && is_packed(to) ? Scalar(infinity) : value;
  }

  const uint64_t ones = UINT64_MAX >> (64 - element_bits(to));
  if (!is_floating_point(value.dtype())) {
    const uint64_t bits = number < 0 ? value.as<int64_t>() : value.as<uint64_t>();
    return Scalar::from_code(to, bits & ones);
  }
  if (is_packed(to)) {
    return converted(converted(value, DType::int64), to);
  }
  const bool is_signed = number_kind(to) == NumberKind::signed_integer;
  const long double highest = is_signed ? ones / 2 : ones;
  const long double whole =
      std::isnan(number) ? 0
                         : std::clamp<long double>(number, is_signed ? -highest - 1 : 0, highest);
  return is_signed ? Scalar(static_cast<int64_t>(whole)) : Scalar(static_cast<uint64_t>(whole));
}

TEST_P(Conversion, CastsBetweenAllTypesAndViews) {
  Random random(1);
  for (int pair = 0; pair < 3 * dtype_count * dtype_count; ++pair) {
    const auto from = static_cast<DType>(pair % dtype_count);
    const auto to = static_cast<DType>(pair / dtype_count % dtype_count);
    const Dims shape = {random.between(1, 3), random.between(1, 70)};
    const GuardedView x = random.input(shape, from);
    for_each_index(from == DType::boolean ? shape : 0,
                   [&](const Dims& at) { x.set(at, random.one_in(2)); });
    const GuardedView out = random.output(shape, to);
    const std::vector<std::byte> before = storage_of(out);

    plan_cast(TensorSpec::of(x), TensorSpec::of(out), {}).run({x}, out);
    const Tensor expected =
        tabulate(shape, to, [&](const Dims& at) { return converted(x.at(at), to); });
    ASSERT_TRUE(is_same(out, expected)) << describe(x) << " to " << describe(out);
    ASSERT_TRUE(wrote_exactly(out, out, before));
  }
}

TEST(Cast, RoundsALargeIntegerOnce) {
  const int64_t past_tie = (int64_t{1} << 60) + (int64_t{1} << 52) + 1;
  EXPECT_TRUE(is_same(cast(integers({past_tie, -past_tie, past_tie - 1}), DType::bfloat16),
                      floats({0x1.02p60f, -0x1.02p60f, 0x1p60f}, DType::bfloat16)));
  EXPECT_TRUE(is_same(cast(integers({(int64_t{1} << 60) + 1}), DType::float8_e8m0),
                      floats({0x1p61f}, DType::float8_e8m0)));
}

TEST_P(Conversion, RoundsADoubleNearATieOnce) {
  const auto narrowed = [](double tie, DType to) {
    const std::vector<double> near = {std::nextafter(tie, 0), tie, std::nextafter(tie, HUGE_VAL),
                                      -1e300, 1e-300};
    return to_vector<float>(cast(cast(View(near, near.size()), to), DType::float32));
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(narrowed(0x1.002p0, DType::float16), ElementsAre(1, 1, 0x1.004p0, -infinity, 0));
  EXPECT_THAT(narrowed(0x1.006p0, DType::float16),
              ElementsAre(0x1.004p0, 0x1.008p0, 0x1.008p0, -infinity, 0));
  EXPECT_THAT(narrowed(0x1p-134, DType::bfloat16), ElementsAre(0, 0, 0x1p-133, -infinity, 0));
  EXPECT_THAT(narrowed(0x1.ffp127, DType::bfloat16),
              ElementsAre(0x1.fep127, infinity, infinity, -infinity, 0));
}

TEST(Cast, SaturatesOnlyEightBitFloats) {
  using enum DType;
  const Tensor x = floats({1e6f, -infinity, not_a_number});
  EXPECT_TRUE(is_same(cast(x, float8_e4m3fn), floats({448, -448, not_a_number}, float8_e4m3fn)));
  EXPECT_TRUE(is_same(cast(x, float8_e5m2, {{"saturate", no}}),
                      floats({infinity, -infinity, not_a_number}, float8_e5m2)));
  EXPECT_TRUE(is_same(cast(x, float16), floats({infinity, -infinity, not_a_number}, float16)));
  EXPECT_TRUE(is_same(result_of("CastLike", {x, floats({}, float8_e5m2)}),
                      floats({57344, -57344, not_a_number}, float8_e5m2)));
}

TEST(Cast, RoundsToPowersOfTwoInEachMode) {
  const Tensor x = floats({0, 1, 1.25f, 1.5f, 0x1.1p127f, infinity});
  const auto codes = [&](const AttributeList& attributes) {
    const Tensor y = cast(x, DType::float8_e8m0, attributes);
    return to_string(View(y.storage(), DType::uint8, y.shape()));
  };
  EXPECT_EQ(codes({}), "[0, 127, 128, 128, 254, 254]");
  EXPECT_EQ(codes({{"round_mode", "down"}}), "[0, 127, 127, 127, 254, 254]");
  EXPECT_EQ(codes({{"round_mode", "nearest"}, {"saturate", no}}), "[255, 127, 127, 128, 254, 255]");
  EXPECT_EQ(codes({{"saturate", no}}), "[255, 127, 128, 128, 255, 255]");
  EXPECT_REFUSED(codes({{"round_mode", "even"}}), "up, down, nearest");
}

TEST_P(Conversion, QuantisesPerTensorAxisAndBlock) {
  Random random(2);
  for (int trial = 0; trial < 150; ++trial) {
    using enum DType;
    const DType dtype = random.pick({int8, uint8, int16, uint16});
    const Dims shape = random_shape(random, 1);
    const auto axis = static_cast<int>(random.between(0, shape.size() - 1));
    const int64_t block = trial % 3 == 2 ? random.between(1, 9) : 0;
    const auto scale_index = [&](Dims at) {
      at[axis] /= std::max<int64_t>(block, 1);
      return trial % 3 == 0 ? Dims() : block == 0 ? Dims(at[axis]) : at;
    };
    Dims scale_shape = trial % 3 == 0 ? Dims() : block == 0 ? Dims(shape[axis]) : shape;
    if (block > 0) {
      scale_shape[axis] = (shape[axis] + block - 1) / block;
    }

    const GuardedView x = random_numbers(random, shape);
    const GuardedView scale = random.input(scale_shape, float32);
    for_each_index(scale_shape,
                   [&](const Dims& at) { scale.set(at, random.between(1, 99) * 1e-4); });
    const GuardedView zero_point = random.input(scale_shape, dtype);
    const AttributeList attributes = {{"axis", int64_t{axis - shape.size()}},
                                      {"block_size", block}};

    const Tensor codes = result_of("QuantizeLinear", {x, scale, zero_point}, attributes);
    ASSERT_TRUE(is_same(
        codes, tabulate(shape, dtype, [&](const Dims& at) {
          const float ratio = x.at(at).as<float>() / scale.at(scale_index(at)).as<float>();
          return converted(std::rint(ratio) + number_at(zero_point, scale_index(at)), dtype);
        })));

    const auto real = [&](const Dims& at) {
      return (number_at(codes, at) - number_at(zero_point, scale_index(at))) *
             number_at(scale, scale_index(at));
    };
    ASSERT_TRUE(is_same(result_of("DequantizeLinear", {codes, scale, zero_point}, attributes),
                        tabulate(shape, float32, real)));
  }
}

TEST_P(Conversion, QuantisingRoundsTiesToEvenBeforeAddingTheZeroPoint) {
  const Tensor x = floats({1.5f, 4.5f, 7.5f, -1.5f, -4.5f, 1e30f, -infinity});
  const Tensor scale = floats({3});
  EXPECT_TRUE(is_same(result_of("QuantizeLinear", {x, scale, integers({1}, DType::int8)}),
                      integers({1, 3, 3, 1, -1, 127, -128}, DType::int8)));
  EXPECT_TRUE(is_same(result_of("QuantizeLinear", {x, scale}),
                      integers({0, 2, 2, 0, 0, 255, 0}, DType::uint8)));
  EXPECT_TRUE(is_same(result_of("QuantizeLinear", {x, scale}, {{"output_dtype", DType::int32}}),
                      integers({0, 2, 2, 0, -2, INT32_MAX, INT32_MIN}, DType::int32)));
}

TEST(Quantisation, TakesOtherTypes) {
  using enum DType;
  const Tensor x = floats({-0.0f, 1, 5, 2000});
  const Tensor two = floats({2});
  EXPECT_TRUE(is_same(result_of("QuantizeLinear", {x, two}, {{"output_dtype", float8_e4m3fn}}),
                      floats({-0.0f, 0.5f, 2.5f, 448}, float8_e4m3fn)));
  EXPECT_TRUE(
      is_same(result_of("QuantizeLinear", {x, two, floats({0}, float8_e4m3fn)}, {{"saturate", no}}),
              floats({-0.0f, 0.5f, 2.5f, not_a_number}, float8_e4m3fn)));
  EXPECT_TRUE(is_same(result_of("QuantizeLinear", {x, two, floats({1}, float4_e2m1)}),
                      floats({1, 1.5f, 4, 6}, float4_e2m1)));

  // 20000 / 3 is 6668 in float16.
  const Tensor large = floats({20000}, float16);
  const Tensor three = floats({3}, float16);
  const Tensor zero = integers({0}, int16);
  EXPECT_EQ(to_string(result_of("QuantizeLinear", {large, three, zero})), "[6668]");
  EXPECT_EQ(to_string(result_of("QuantizeLinear", {large, three, zero}, {{"precision", float32}})),
            "[6667]");

  EXPECT_TRUE(is_same(result_of("DequantizeLinear", {floats({-1.5f, 6}, float4_e2m1), three}),
                      floats({-4.5f, 18}, float16)));
  EXPECT_TRUE(is_same(result_of("DequantizeLinear",
                                {integers({INT32_MAX}, int32), floats({4}, float8_e8m0),
                                 integers({INT32_MAX - 1}, int32)},
                                {{"output_dtype", float32}}),
                      floats({4})));
}

TEST(Quantisation, ChoosesItsOwnRange) {
  const auto quantised = [](const View& x) {
    const std::vector<Tensor> results = run_node("DynamicQuantizeLinear", {x}, {}, 3);
    return to_string(results[0]) + " " + to_string(results[1]) + " " + to_string(results[2]);
  };
  EXPECT_EQ(quantised(floats({-10, 3, 500})), "[0, 7, 255] 2 5");
  EXPECT_EQ(quantised(floats({255, 100})), "[255, 100] 1 0");
  EXPECT_EQ(quantised(floats({-255, -100})), "[0, 155] 1 255");
  EXPECT_EQ(quantised(floats({0, 0})), "[0, 0] 1 0");
  EXPECT_EQ(quantised(floats({})), "[] 1 0");
}

TEST(Quantisation, RefusesWhatDoesNotFit) {
  const Tensor x = Tensor::full({2, 5}, 1);
  const Tensor one = floats({1});
  const Tensor zero = integers({0}, DType::int8);
  EXPECT_REFUSED(result_of("QuantizeLinear", {x, floats({1, 2})}), "must have shape [5]");
  EXPECT_REFUSED(result_of("QuantizeLinear", {x, x}, {{"block_size", int64_t{2}}}), "[2, 3]");
  EXPECT_REFUSED(result_of("QuantizeLinear", {x, x}, {{"block_size", int64_t{-1}}}), "block_size");
  EXPECT_REFUSED(result_of("QuantizeLinear", {x, floats({1, 2})}, {{"axis", int64_t{2}}}),
                 "axis 2");
  EXPECT_REFUSED(result_of("QuantizeLinear", {x, one, zero}, {{"output_dtype", DType::uint8}}),
                 "zero point must be uint8");
  EXPECT_REFUSED(result_of("DequantizeLinear", {x, one}), "got float32");
  EXPECT_REFUSED(run_node("DynamicQuantizeLinear", {zero}, {}, 3), "got int8");
}

TEST_P(Conversion, AffineCodesRoundAsAskedAndSaturate) {
  const Tensor x = floats({1, 1.5f, -1.1f, 100, -100, not_a_number});
  const Tensor scale = floats({2});
  const Tensor offset = floats({0.5f}, DType::float16);
  const auto codes = [&](const AffineOptions& options) {
    const Tensor out = Tensor::empty(x.shape(), DType::int8);
    ScalingPlan::affine(TensorSpec::of(x), {TensorSpec::of(scale), TensorSpec::of(offset)},
                        TensorSpec::of(out), options)
        .run(x, scale, offset, out);
    return to_string(out);
  };

  EXPECT_EQ(codes({}), "[2, 4, -2, 127, -128, 0]");
  EXPECT_EQ(codes({.rounding = Rounding::down}), "[2, 3, -2, 127, -128, 0]");
  EXPECT_EQ(codes({.rounding = Rounding::up}), "[3, 4, -1, 127, -128, 0]");
  EXPECT_EQ(codes({.rounding = Rounding::towards_zero}), "[2, 3, -1, 127, -128, 0]");
  EXPECT_EQ(codes({.squares_scale = true, .four_bits = true}), "[4, 6, -4, 7, -8, 0]");
}

}  // namespace
}  // namespace stridewise::testing
