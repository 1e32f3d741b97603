#include <complex>
#include <numbers>

#include "kernels/signal/random.h"
#include "ops/elementwise/formulas.h"

namespace stridewise::testing {
namespace {

using Signals = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Signals);

TEST_P(Signals, TransformsAreTheirDefiningSums) {
  Random random(1);
  for (int64_t length = 1; length <= 80; ++length) {
    const DType dtype = random.pick({DType::float32, DType::float64});
    const int64_t parts = random.between(1, 2);
    const int64_t inverse = random.between(0, 1);
    const GuardedView x = random_numbers(random, {random.pick({1, 3, 18}), length, parts}, dtype);

    const Tensor expected =
        tabulate({x.shape()[0], length, 2}, DType::float64, [&](const Dims& at) {
          std::complex<double> sum = 0;
          for (int64_t sample = 0; sample < length; ++sample) {
            const double turns = static_cast<double>(sample * at[1] % length) / length;
            sum += std::complex(number_at(x, {at[0], sample, 0}),
                                parts == 2 ? number_at(x, {at[0], sample, 1}) : 0) *
                   std::polar(inverse != 0 ? 1.0 / length : 1,
                              (inverse != 0 ? 2 : -2) * std::numbers::pi * turns);
          }
          return at[2] == 0 ? sum.real() : sum.imag();
        });
    ASSERT_TRUE(
        is_close(result_of("DFT", {x}, {{"inverse", inverse}}), expected, tolerance_for(dtype)))
        << describe(x);
  }
}

// The generator's authors give these two words for a key and a counter of zero.
TEST_P(Signals, RandomNumbersAreThreefrys) {
  float numbers[kernels::random_block];
  kernels::table<kernels::RandomKernels>().uniform(0, 0, numbers);
  EXPECT_EQ(numbers[0], (0x6B200159U >> 8) * 0x1p-24F);
  EXPECT_EQ(numbers[kernels::random_block / 2], (0x99BA4EFEU >> 8) * 0x1p-24F);
}

TEST_P(Signals, ASmallerDrawIsTheStartOfALargerOne) {
  const auto drawn = [](int64_t size) {
    return result_of("RandomNormal", {}, {{"shape", graph::Integers{size}}, {"seed", 3.0F}});
  };
  const Tensor all = drawn(2000);
  for (const int64_t size : {1, 17, 513}) {
    EXPECT_TRUE(is_same(drawn(size), all.slice(0, {0, size})));
  }
}

}  // namespace
}  // namespace stridewise::testing
