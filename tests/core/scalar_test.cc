#include "stridewise/scalar.h"

#include <gtest/gtest.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>
#include <random>

#include "core/dtype.h"
#include "core/nonfinite.h"
#include "core/refuses.h"

namespace stridewise {
namespace {

template <class Integer>
void expect_exactly_its_range() {
  constexpr Integer lowest = std::numeric_limits<Integer>::min();
  constexpr Integer highest = std::numeric_limits<Integer>::max();
  EXPECT_EQ(Scalar(lowest).to(dtype_of<Integer>()).template as<int64_t>(), int64_t{lowest});
  EXPECT_EQ(Scalar(highest).as<Integer>(), highest);
  EXPECT_EQ(Scalar(static_cast<double>(lowest)).as<Integer>(), lowest);

  // For 64 bits, the doubles next to the range are more than 1 away.
  const double below = std::floor(std::nextafter(static_cast<double>(lowest), -infinity));
  const double above = std::ldexp(1.0, std::numeric_limits<Integer>::digits);
  for (const double value : {below, above, 0.5, 1e300, infinity, -infinity, not_a_number}) {
    EXPECT_TRUE(refuses([&] { Scalar(value).as<Integer>(); }, "cannot hold")) << value;
  }
}

TEST(DType, NamesAndSizesEveryType) {
  std::string listing;
  for (int index = 0; index < dtype_count; ++index) {
    const auto dtype = static_cast<DType>(index);
    EXPECT_EQ(parse_dtype(to_string(dtype)), dtype);
    listing += std::string(to_string(dtype)) + ":" + std::to_string(element_bits(dtype)) + " ";
  }

  EXPECT_EQ(listing,
            "bool:8 int8:8 uint8:8 int16:16 uint16:16 int32:32 uint32:32 int64:64 uint64:64 "
            "float16:16 bfloat16:16 float32:32 float64:64 hifloat8:8 float8_e5m2:8 "
            "float8_e4m3fn:8 float8_e8m0:8 float4_e2m1:4 float4_e1m2:4 int4:4 uint4:4 ");
  EXPECT_TRUE(refuses([] { parse_dtype("complex64"); }, "uint4; got 'complex64'"));
  EXPECT_TRUE(
      refuses([] { element_bits(static_cast<DType>(dtype_count)); }, "not an element type"));
}

TEST(Scalar, IntegerTypesTakeExactlyTheirRange) {
  expect_exactly_its_range<bool>();
  expect_exactly_its_range<int8_t>();
  expect_exactly_its_range<uint8_t>();
  expect_exactly_its_range<int16_t>();
  expect_exactly_its_range<uint16_t>();
  expect_exactly_its_range<int32_t>();
  expect_exactly_its_range<uint32_t>();
  expect_exactly_its_range<int64_t>();
  expect_exactly_its_range<uint64_t>();

  EXPECT_TRUE(refuses([] { Scalar(128).to(DType::int8); },
                      "int8 cannot hold 128; it takes whole numbers from -128 to 127"));
  EXPECT_TRUE(refuses([] { Scalar(-1).to(DType::uint64); }, "cannot hold -1"));
  EXPECT_TRUE(refuses([] { Scalar(uint64_t{1} << 63).to(DType::int64); }, "cannot hold"));
}

TEST(Scalar, KeepsAllSixtyFourBits) {
  EXPECT_EQ(Scalar((int64_t{1} << 60) + 3).as<uint64_t>(), 1152921504606846979U);
}

TEST(Scalar, CodesAreZeroExtended) {
  EXPECT_EQ(Scalar(-2).to(DType::int16).code(), 0xFFFEU);
  EXPECT_EQ(Scalar::from_code(DType::int8, 0x80).as<double>(), -128);
  EXPECT_EQ(Scalar::from_code(DType::boolean, 7).as<int>(), 1);
  EXPECT_TRUE(refuses([] { Scalar::from_code(DType::float4_e2m1, 16); }, "at most 15, got 16"));
}

TEST(Scalar, RoundsIntegersAsTheProcessorDoes) {
  std::mt19937_64 engine;
  for (int trial = 0; trial < 20'000; ++trial) {
    // Few set bits and a nudge make ties, and near misses, common.
    const int shift = trial % 64;
    const uint64_t bits = ((engine() >> shift) << shift) + engine() % 3 - 1;
    const auto value = static_cast<int64_t>(bits);
    ASSERT_EQ(Scalar(bits).as<float>(), static_cast<float>(bits)) << bits;
    ASSERT_EQ(Scalar(bits).as<double>(), static_cast<double>(bits)) << bits;
    ASSERT_EQ(Scalar(value).as<float>(), static_cast<float>(value)) << value;
    ASSERT_EQ(Scalar(value).as<double>(), static_cast<double>(value)) << value;
  }
}

TEST(Scalar, RoundsOnlyOnce) {
  // Each lies just above a tie, which a detour through a double or a float would land on.
  EXPECT_EQ(Scalar((int64_t{257} << 52) + 1).to(DType::bfloat16).as<double>(), 258 * 0x1p52);
  EXPECT_EQ(Scalar(1 + 0x1p-11 + 0x1p-40).to(DType::float16).code(), 0x3C01U);
}

TEST(Scalar, IgnoresTheRoundingMode) {
  for (const int mode : {FE_UPWARD, FE_DOWNWARD}) {
    std::fesetround(mode);
    const auto rounded_down = Scalar((int64_t{1} << 60) + 1).as<double>();
    const auto rounded_up = Scalar((int64_t{1} << 60) - 1).as<double>();
    const uint64_t tenth = Scalar(0.1).to(DType::float16).code();
    std::fesetround(FE_TONEAREST);

    EXPECT_EQ(rounded_down, 0x1p60);
    EXPECT_EQ(rounded_up, 0x1p60);
    EXPECT_EQ(tenth, 0x2E66U);
  }
}

TEST(Scalar, KeepsNanWhereItCan) {
  EXPECT_EQ(Scalar::from_code(DType::float16, 0xFC01).to(DType::float16).code(), 0xFC01U);
  EXPECT_EQ(Scalar(not_a_number).to(DType::bfloat16).code(), 0x7FC0U);
  EXPECT_TRUE(refuses([] { Scalar(not_a_number).to(DType::float4_e2m1); }, "cannot hold nan"));
}

TEST(Scalar, ZeroIsCodeZeroInEveryType) {
  for (int index = 0; index < dtype_count; ++index) {
    EXPECT_EQ(Scalar().to(static_cast<DType>(index)).code(), 0U) << index;
  }
}

TEST(Scalar, Prints) {
  EXPECT_EQ(to_string(Scalar(0.1F)), "0.1");
  EXPECT_EQ(to_string(Scalar(-2.2250738585072014e-308)), "-2.2250738585072014e-308");
  EXPECT_EQ(to_string(Scalar(~uint64_t{0})), "18446744073709551615");
  EXPECT_EQ(to_string(Scalar(-3).to(DType::int8)), "-3");
  EXPECT_EQ(to_string(Scalar(1).to(DType::boolean)), "true");
  EXPECT_EQ(to_string(Scalar(-infinity).to(DType::float16)), "-inf");
}

}  // namespace
}  // namespace stridewise
