#include "kernels/map/code_sum.h"

#include "kernels/simd/requantize.h"

namespace stridewise::kernels {
namespace {

void add(const CodeSum& rule, const std::byte* first, const std::byte* second, std::byte* result,
         int64_t count) {
  const Dequantizer decode_first(rule.first);
  const Dequantizer decode_second(rule.second);
  const Floats lowest = splat(rule.lowest);
  const Floats highest = splat(rule.highest);
  const Floats scale = splat(rule.result.scale);

  const int32_t lowest_code = rule.result.is_signed ? -128 : 0;
  const Requantizer requantizer(
      {.zero_point = rule.result.zero_point, .lowest = lowest_code, .highest = lowest_code + 255});

  const auto add_vector = [&](const std::byte* left, const std::byte* right) STRIDEWISE_INLINE {
    Words parts[4];
    unroll<4>([&](int part) STRIDEWISE_INLINE {
      const Floats sum =
          hn::Add(decode_first(left + part * word_lanes), decode_second(right + part * word_lanes));
      parts[part] = requantizer.round(hn::Div(hn::Min(hn::Max(sum, lowest), highest), scale));
    });
    return join_blocks<1>(requantizer.pack(parts[0], parts[1], parts[2], parts[3]));
  };

  int64_t start = 0;
  for (; start + vector_bytes <= count; start += vector_bytes) {
    store_bytes(add_vector(first + start, second + start), uint8s, result + start);
  }
  if (start < count) {
    std::byte rest[2][vector_bytes] = {};
    std::memcpy(rest[0], first + start, count - start);
    std::memcpy(rest[1], second + start, count - start);
    store_leading<vector_bytes>(add_vector(rest[0], rest[1]), result + start, count - start);
  }
}

}  // namespace

template <>
const CodeSumKernels& CodeSumKernels::compiled_for<this_isa>() {
  static constexpr CodeSumKernels table = {kernels::add};
  return table;
}

}  // namespace stridewise::kernels
