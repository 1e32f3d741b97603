#include "ops/elementwise/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace stridewise {
namespace {

constexpr int64_t byte_pairs = 256 * 256;

// Each moved into the range of int8.
int64_t first_of_pair(int64_t pair) {
  return pair / 256 - 128;
}

int64_t second_of_pair(int64_t pair) {
  return pair % 256 - 128;
}

// Also as int8.
std::vector<int8_t> results_of_all_pairs(const kernels::QuantizedArithmetic& rule) {
  const auto flipped = [](int64_t value, const kernels::ByteCodec& codec) {
    return static_cast<int8_t>(codec.is_signed ? value : value ^ 0x80);
  };
  std::vector<int8_t> codes(2 * byte_pairs);
  for (int64_t pair = 0; pair < byte_pairs; ++pair) {
    codes[pair] = flipped(first_of_pair(pair), rule.first);
    codes[byte_pairs + pair] = flipped(second_of_pair(pair), rule.second);
  }

  auto* const bytes = reinterpret_cast<std::byte*>(codes.data());
  kernels::table<kernels::QuantizedKernels>().arithmetic(
      rule, {bytes, bytes, bytes + byte_pairs, {}, 1, byte_pairs});
  codes.resize(byte_pairs);
  std::ranges::transform(codes, codes.begin(),
                         [&](int8_t code) { return flipped(code, rule.result); });
  return codes;
}

}  // namespace

std::optional<kernels::FixedPointSum> find_fixed_point(const kernels::QuantizedArithmetic& rule) {
  const double first = double{rule.first.scale} / rule.result.scale;
  const double second = double{rule.second.scale} / rule.result.scale;

  // Either code lies up to 255 from its zero point, and so does the lowest result.
  const double room = std::min(kernels::FixedPointSum::largest_factor / std::max(first, second),
                               0x1p31 / (256 * (first + second + 1)));
  if (rule.multiplies || room < 1) {
    return std::nullopt;
  }
  const int shift = std::ilogb(room);
  const int64_t first_factor = std::llround(std::ldexp(first, shift));
  const int64_t second_factor = std::llround(std::ldexp(second, shift));

  const std::vector<int8_t> results = results_of_all_pairs(rule);
  const auto [lowest, highest] = std::ranges::minmax(results);

  // No total may overflow. A result at either end of the range is only bounded on one side.
  int64_t least = std::numeric_limits<int32_t>::min() + 128 * (first_factor + second_factor);
  int64_t most = std::numeric_limits<int32_t>::max() - 127 * (first_factor + second_factor);
  for (int64_t pair = 0; pair < byte_pairs; ++pair) {
    const int64_t missing = (int64_t{results[pair] - lowest} << shift) -
                            first_of_pair(pair) * first_factor -
                            second_of_pair(pair) * second_factor;
    least = results[pair] > lowest ? std::max(least, missing) : least;
    most = results[pair] < highest ? std::min(most, missing + (int64_t{1} << shift) - 1) : most;
  }
  if (least > most) {
    return std::nullopt;
  }
  return kernels::FixedPointSum{
      .factors = {static_cast<int32_t>(first_factor), static_cast<int32_t>(second_factor)},
      .offset = static_cast<int32_t>(least),
      .shift = shift,
      .lowest = lowest + (rule.result.is_signed ? 0 : 128),
      .span = highest - lowest};
}

}  // namespace stridewise
