#include "cuda/divisor.h"

#include <gtest/gtest.h>

#include <limits>
#include <random>
#include <vector>

namespace stridewise::cuda {
namespace {

// Each power of two with its neighbours, and random numbers of each length.
template <class Index>
std::vector<Index> awkward_numbers() {
  constexpr Index largest = std::numeric_limits<Index>::max() / 2;
  std::mt19937_64 engine(1);
  std::vector<Index> numbers = {largest - 1, largest};
  for (Index power = 2; power < largest; power *= 2) {
    numbers.insert(numbers.end(), {power - 1, power, power + 1});
    for (int count = 0; count < 4; ++count) {
      numbers.push_back(power + engine() % power);
    }
  }
  return numbers;
}

template <class Index>
void check_divisions() {
  const std::vector<Index> numbers = awkward_numbers<Index>();
  for (const Index value : numbers) {
    const Divisor<Index> divisor(value);
    for (const Index number : numbers) {
      // A quotient goes wrong first on one side or the other of a multiple.
      const Index multiple = number / value * value;
      for (const Index dividend : {number, multiple, multiple == 0 ? 0 : multiple - 1}) {
        const auto [quotient, remainder] = divisor.divide(dividend);
        ASSERT_EQ(quotient, dividend / value) << dividend << " / " << value;
        ASSERT_EQ(remainder, dividend % value);
      }
    }
  }
}

TEST(CudaDivisor, IsExactIn32Bits) {
  check_divisions<uint32_t>();
}

TEST(CudaDivisor, IsExactIn64Bits) {
  check_divisions<uint64_t>();
}

}  // namespace
}  // namespace stridewise::cuda
