#include "ops/elementwise/byte_map.h"

#include <algorithm>
#include <cmath>
#include <vector>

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

}  // namespace
}  // namespace stridewise::testing
