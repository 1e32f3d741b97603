#include "kernels/map/quantized_add.h"

#include "kernels/simd/requantize.h"

namespace stridewise::kernels {
namespace {

void add(const QuantizedAdd& rule, const std::byte* first, const std::byte* second,
         std::byte* result, int64_t count) {
  const Dequantizer dequantize_first(rule.first);
  const Dequantizer dequantize_second(rule.second);
  const Floats lowest = splat(rule.lowest);
  const Floats highest = splat(rule.highest);
  const Floats scale = splat(rule.result.scale);

  const int32_t least = rule.result.is_signed ? -128 : 0;
  const Requantizer requantizer(
      {.zero_point = rule.result.zero_point, .lowest = least, .highest = least + 255});

  const auto add_vector = [&](const std::byte* left, const std::byte* right) STRIDEWISE_INLINE {
    Words parts[4];
    unroll<4>([&](int part) STRIDEWISE_INLINE {
      const Floats sum = hn::Add(dequantize_first(left + part * word_lanes),
                                 dequantize_second(right + part * word_lanes));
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
const QuantizedAddKernels& QuantizedAddKernels::compiled_for<this_isa>() {
  static constexpr QuantizedAddKernels table = {kernels::add};
  return table;
}

}  // namespace stridewise::kernels
