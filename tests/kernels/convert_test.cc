// The vector conversions of 16-bit floats against the scalar ones, on every code.

#include "kernels/map/convert.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "core/float_formats.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

class Convert : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Convert);

constexpr int code_count = 1 << 16;

bool same_value(double left, double right) {
  return std::isnan(left) ? std::isnan(right)
                          : std::bit_cast<uint64_t>(left) == std::bit_cast<uint64_t>(right);
}

TEST_P(Convert, WidensEveryCodeExactly) {
  std::vector<uint16_t> codes(code_count);
  std::iota(codes.begin(), codes.end(), 0);

  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    std::vector<float> values(code_count);
    kernels::table<kernels::ConvertKernels>().widen(dtype, std::as_bytes(std::span(codes)).data(),
                                                    values.data(), code_count);
    for (const uint16_t code : codes) {
      ASSERT_TRUE(same_value(values[code], decode_float(dtype, code)))
          << to_string(dtype) << " " << code;
    }
  }
}

TEST_P(Convert, NarrowsEveryValueAndMidpointToNearestEven) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    std::vector<float> values = {65519.99F,
                                 65520,
                                 1e30F,
                                 std::bit_cast<float>(0x7F7F8000),
                                 std::bit_cast<float>(0x7F800001),
                                 std::bit_cast<float>(~0U)};
    for (int code = 0; code + 1 < code_count; ++code) {
      const double value = decode_float(dtype, code);
      const auto midpoint = static_cast<float>((value + decode_float(dtype, code + 1)) / 2);
      values.insert(values.end(),
                    {static_cast<float>(value), midpoint, std::nextafter(midpoint, 0.0F),
                     std::nextafter(midpoint, 2 * midpoint)});
    }

    std::vector<uint16_t> codes(values.size());
    kernels::table<kernels::ConvertKernels>().narrow(
        dtype, values.data(), std::as_writable_bytes(std::span(codes)).data(), std::ssize(values));
    for (size_t index = 0; index < values.size(); ++index) {
      const double expected = decode_float(dtype, encode_float(dtype, values[index]));
      ASSERT_TRUE(same_value(decode_float(dtype, codes[index]), expected))
          << to_string(dtype) << " " << values[index];
    }
  }
}

}  // namespace
}  // namespace stridewise::testing
