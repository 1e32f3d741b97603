#include "core/float_formats.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "core/float_tables.h"
#include "core/nonfinite.h"

namespace stridewise {
namespace {

double bfloat16_value(uint32_t code) {
  return std::bit_cast<float>(code << 16);
}

// Moves the fields to their places in a float32, and makes up for the difference in bias.
double float16_value(uint32_t code) {
  const uint32_t fields = code & 0x7FFF;
  const uint32_t top_of_exponent = fields >= 0x7C00 ? 0x70000000 : 0;
  return std::bit_cast<float>((code >> 15) << 31 | top_of_exponent | fields << 13) * 0x1p112;
}

// The value of each code, from sources that share nothing with the library.
std::vector<double> values_of(DType dtype) {
  const auto widen = [](std::span<const uint16_t> table) {
    std::vector<double> values(table.size());
    std::transform(table.begin(), table.end(), values.begin(), bfloat16_value);
    return values;
  };

  switch (dtype) {
    case DType::hifloat8:
      return widen(hifloat8_table);
    case DType::float8_e5m2:
      return widen(float8_e5m2_table);
    case DType::float8_e4m3fn:
      return widen(float8_e4m3fn_table);
    case DType::float8_e8m0:
      return widen(float8_e8m0_table);
    case DType::float4_e2m1:
      return widen(float4_e2m1_table);
    case DType::float4_e1m2:
      return widen(float4_e1m2_table);
    default:
      break;
  }

  std::vector<double> values(1 << 16);
  for (uint32_t code = 0; code < values.size(); ++code) {
    values[code] = dtype == DType::float16 ? float16_value(code) : bfloat16_value(code);
  }
  return values;
}

// The finite values with one sign, and their codes, by rising magnitude.
std::vector<std::pair<double, uint64_t>> ladder_of(DType dtype, double sign) {
  const std::vector<double> values = values_of(dtype);
  std::vector<std::pair<double, uint64_t>> ladder;
  for (uint64_t code = 0; code < values.size(); ++code) {
    const bool is_only_zero = dtype == DType::hifloat8 && code == 0;
    if (std::isfinite(values[code]) && (std::copysign(1, values[code]) == sign || is_only_zero)) {
      ladder.emplace_back(std::abs(values[code]), code);
    }
  }
  std::sort(ladder.begin(), ladder.end());
  return ladder;
}

class NarrowFloat : public testing::TestWithParam<DType> {};

TEST_P(NarrowFloat, DecodesAndEncodesEveryCode) {
  const DType dtype = GetParam();
  const std::vector<double> values = values_of(dtype);
  for (uint64_t code = 0; code < values.size(); ++code) {
    const double decoded = decode_float(dtype, code);
    if (std::isnan(values[code])) {
      ASSERT_TRUE(std::isnan(decoded)) << code;
      ASSERT_TRUE(std::isnan(values[encode_float(dtype, decoded)])) << code;
    } else {
      ASSERT_EQ(std::bit_cast<uint64_t>(decoded), std::bit_cast<uint64_t>(values[code])) << code;
      ASSERT_EQ(encode_float(dtype, values[code]), code);
    }
  }
}

TEST_P(NarrowFloat, RoundsEveryMidpointAndItsNeighbours) {
  const DType dtype = GetParam();
  const bool ties_go_away = dtype == DType::hifloat8 || dtype == DType::float8_e8m0;
  for (const double sign : {1.0, -1.0}) {
    const auto ladder = ladder_of(dtype, sign);
    for (size_t rung = 1; rung < ladder.size(); ++rung) {
      const auto [low, low_code] = ladder[rung - 1];
      const auto [high, high_code] = ladder[rung];
      const double midpoint = sign * (low + high) / 2;
      const uint64_t tie = ties_go_away || high_code % 2 == 0 ? high_code : low_code;

      ASSERT_EQ(encode_float(dtype, midpoint), tie) << midpoint;
      ASSERT_EQ(encode_float(dtype, std::nextafter(midpoint, 0)), low_code) << midpoint;
      ASSERT_EQ(encode_float(dtype, std::nextafter(midpoint, 2 * midpoint)), high_code) << midpoint;
    }
  }
}

TEST_P(NarrowFloat, TinyValuesUnderflow) {
  for (const double sign : {1.0, -1.0}) {
    const auto ladder = ladder_of(GetParam(), sign);
    for (const double tiny : {0.0, std::numeric_limits<double>::denorm_min(), 1e-300}) {
      if (!ladder.empty()) {
        EXPECT_EQ(encode_float(GetParam(), sign * tiny), ladder.front().second) << sign * tiny;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, NarrowFloat,
                         testing::Values(DType::float16, DType::bfloat16, DType::hifloat8,
                                         DType::float8_e5m2, DType::float8_e4m3fn,
                                         DType::float8_e8m0, DType::float4_e2m1,
                                         DType::float4_e1m2),
                         [](const auto& test) { return std::string(to_string(test.param)); });

struct OverflowRule {
  DType dtype;
  double threshold;  // The least magnitude that overflows.
  uint64_t largest;
  uint64_t natural;
  uint64_t sign_bit;
};

void expect_overflow(const OverflowRule& rule, double sign) {
  SCOPED_TRACE(to_string(rule.dtype));
  const uint64_t sign_bit = sign < 0 ? rule.sign_bit : 0;
  EXPECT_EQ(encode_float(rule.dtype, sign * std::nextafter(rule.threshold, 0)),
            sign_bit | rule.largest);
  for (const double magnitude : {rule.threshold, std::numeric_limits<double>::max(), infinity}) {
    EXPECT_EQ(encode_float(rule.dtype, sign * magnitude), sign_bit | rule.natural);
    EXPECT_EQ(encode_float(rule.dtype, sign * magnitude, Overflow::saturate),
              sign_bit | rule.largest);
  }
}

TEST(FloatFormats, OverflowAtTheirThresholds) {
  for (const OverflowRule& rule : std::initializer_list<OverflowRule>{
           {DType::float32, 0x1.ffffffp127, 0x7F7FFFFF, 0x7F800000, 0x80000000},
           {DType::float16, 65520, 0x7BFF, 0x7C00, 0x8000},
           {DType::bfloat16, 0x1.ffp127, 0x7F7F, 0x7F80, 0x8000},
           {DType::hifloat8, 40960, 0x6E, 0x6F, 0x80},
           {DType::float8_e5m2, 61440, 0x7B, 0x7C, 0x80},
           {DType::float8_e4m3fn, std::nextafter(464.0, infinity), 0x7E, 0x7F, 0x80},
           {DType::float4_e2m1, 7, 0x7, 0x7, 0x8},
           {DType::float4_e1m2, 1.875, 0x7, 0x7, 0x8},
       }) {
    expect_overflow(rule, 1);
    expect_overflow(rule, -1);
  }
  expect_overflow({DType::float8_e8m0, 0x1.8p127, 254, 255, 0}, 1);

  EXPECT_EQ(encode_float(DType::float64, -infinity), 0xFFF0000000000000U);
  EXPECT_EQ(encode_float(DType::float64, -infinity, Overflow::saturate), 0xFFEFFFFFFFFFFFFFU);
}

TEST(FloatFormats, EncodeNanWhetherOrNotTheySaturate) {
  struct Rule {
    DType dtype;
    uint64_t positive;
    uint64_t negative;
  };
  for (const Rule& rule : std::initializer_list<Rule>{
           {DType::float64, 0x7FF8000000000000, 0xFFF8000000000000},
           {DType::float16, 0x7E00, 0xFE00},
           {DType::bfloat16, 0x7FC0, 0xFFC0},
           {DType::hifloat8, 0x80, 0x80},
           {DType::float8_e5m2, 0x7E, 0xFE},
           {DType::float8_e4m3fn, 0x7F, 0xFF},
           {DType::float8_e8m0, 0xFF, 0xFF},
           {DType::float4_e2m1, 0x7, 0x7},
           {DType::float4_e1m2, 0x7, 0x7},
       }) {
    for (const Overflow overflow : {Overflow::natural, Overflow::saturate}) {
      EXPECT_EQ(encode_float(rule.dtype, not_a_number, overflow), rule.positive);
      EXPECT_EQ(encode_float(rule.dtype, -not_a_number, overflow), rule.negative);
    }
  }
}

TEST(FloatFormats, E8m0HasNoNegativeNumbers) {
  EXPECT_EQ(encode_float(DType::float8_e8m0, -0.0), 0U);
  EXPECT_EQ(encode_float(DType::float8_e8m0, -1), 255U);
  EXPECT_EQ(encode_float(DType::float8_e8m0, -infinity, Overflow::saturate), 255U);
}

TEST(FloatFormats, Float32AgreesWithTheProcessor) {
  std::mt19937 engine;
  for (int trial = 0; trial < 50'000; ++trial) {
    const auto code = static_cast<uint32_t>(engine() % 0x7F7FFFFF);
    const double low = std::bit_cast<float>(code);
    const double midpoint = (low + std::bit_cast<float>(code + 1)) / 2;
    ASSERT_EQ(decode_float(DType::float32, code), low);
    for (const double value : {low, -midpoint, std::nextafter(midpoint, 0)}) {
      ASSERT_EQ(encode_float(DType::float32, value),
                std::bit_cast<uint32_t>(static_cast<float>(value)));
    }
  }
}

}  // namespace
}  // namespace stridewise
