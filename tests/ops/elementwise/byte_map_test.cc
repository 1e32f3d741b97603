#include "ops/elementwise/byte_map.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/elementwise/fixed_point.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class ByteMaps : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(ByteMaps);

// Rows with gaps between them, as in a part of a concatenation, mapped in place.
TEST_P(ByteMaps, MapEachElementOnceInRowsOfAnyLength) {
  constexpr int64_t rows = 3;
  constexpr int64_t pitch = 160;
  Random random(1);
  ByteMap map = {kernels::ByteTable{}, kernels::QuantizedArithmetic{.first = {0.5F, 0, false},
                                                                    .second = {0.25F, 0, false},
                                                                    .result = {1, 0, false},
                                                                    .lowest = -INFINITY,
                                                                    .highest = INFINITY}};
  const auto any_byte = [&] { return static_cast<uint8_t>(random.between(0, 255)); };
  std::ranges::generate(*map.table, any_byte);

  for (int64_t length = 1; length < pitch; ++length) {
    std::vector<uint8_t> x(rows * pitch);
    std::vector<uint8_t> addend(rows * pitch);
    std::ranges::generate(x, any_byte);
    std::ranges::generate(addend, any_byte);
    std::vector<uint8_t> expected = x;
    for (int64_t index = 0; index < rows * pitch; ++index) {
      if (index % pitch < length) {
        expected[index] = static_cast<uint8_t>(
            std::nearbyint((*map.table)[x[index]] / 2.0 + addend[index] / 4.0));
      }
    }

    const Dims strides = {pitch, 1};
    auto* const bytes = reinterpret_cast<std::byte*>(x.data());
    ByteMapPlan(map, {rows, length}, {strides, strides, strides})
        .run_here(bytes, bytes, reinterpret_cast<const std::byte*>(addend.data()));
    ASSERT_EQ(x, expected) << length;
  }
}

// As DequantizeLinear, Add, Clip and QuantizeLinear give it.
uint8_t sum_in_floats(const kernels::QuantizedArithmetic& rule, uint8_t first, uint8_t second) {
  const auto real = [](uint8_t bits, const kernels::ByteCodec& codec) {
    const int code = codec.is_signed && bits > 127 ? bits - 256 : bits;
    const volatile float product = static_cast<float>(code - codec.zero_point) * codec.scale;
    return product;
  };
  const float sum =
      std::clamp(real(first, rule.first) + real(second, rule.second), rule.lowest, rule.highest);
  const double least = rule.result.is_signed ? -128 : 0;
  const double steps = std::nearbyint(sum / rule.result.scale);
  return static_cast<uint8_t>(
      static_cast<int>(std::clamp(steps + rule.result.zero_point, least, least + 255)));
}

TEST_P(ByteMaps, AddEveryPairInFixedPointAsFloatsDo) {
  constexpr int64_t pairs = 256 * 256;
  constexpr int trials = 60;
  Random random(2);
  int found = 0;
  for (int trial = 0; trial < trials; ++trial) {
    SCOPED_TRACE(trial);

    // Now and then the scales lie far apart.
    const auto any_codec = [&]() -> kernels::ByteCodec {
      const bool is_signed = random.one_in(2);
      const float unit = random.one_in(8) ? random.pick({1e-15F, 1e-10F, 1e-6F, 1.0F}) : 1e-8F;
      return {static_cast<float>(random.between(1'000'000, 4'000'000)) * unit,
              static_cast<int32_t>(random.between(0, 255) - (is_signed ? 128 : 0)), is_signed};
    };
    kernels::QuantizedArithmetic rule = {any_codec(), any_codec(), any_codec(),
                                         random.pick({-INFINITY, 0.0F}),
                                         random.pick({INFINITY, 1.5F})};
    rule.fixed_point = find_fixed_point(rule);
    found += rule.fixed_point ? 1 : 0;

    std::vector<uint8_t> x(pairs);
    std::vector<uint8_t> addend(pairs);
    std::vector<uint8_t> expected(pairs);
    for (int64_t pair = 0; pair < pairs; ++pair) {
      x[pair] = static_cast<uint8_t>(pair);
      addend[pair] = static_cast<uint8_t>(pair / 256);
      expected[pair] = sum_in_floats(rule, x[pair], addend[pair]);
    }
    const ByteMap map = {.arithmetic = rule};
    auto* const bytes = reinterpret_cast<std::byte*>(x.data());
    ByteMapPlan(map, pairs, {Dims(1), Dims(1), Dims(1)})
        .run_here(bytes, bytes, reinterpret_cast<const std::byte*>(addend.data()));
    ASSERT_EQ(x, expected);
  }
  EXPECT_GT(found, trials / 2);
}

TEST(FixedPoint, CannotSendTiesToEven) {
  EXPECT_FALSE(
      find_fixed_point({{0.5F, 0, false}, {0.25F, 0, false}, {1, 0, false}, -INFINITY, INFINITY}));
}

}  // namespace
}  // namespace stridewise::testing
