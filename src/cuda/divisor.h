#pragma once

#include <cstdint>

#include "cuda/portable.h"

namespace stridewise::cuda {

/// Divides by a number that is known before the launch, with a multiplication and a shift. A GPU
/// has no instruction for integer division. The method is Granlund and Montgomery's.
///
/// `Index` is unsigned, and no divisor or dividend may use its top bit.
template <class Index>
class Divisor {
 public:
  struct Division {
    Index quotient;
    Index remainder;
  };

  Divisor() = default;

  explicit Divisor(Index value) : value_(value) {
    while ((Index{1} << shift_) < value) {
      ++shift_;
    }
    const __uint128_t excess = (Index{1} << shift_) - value;
    multiplier_ = static_cast<Index>((excess << (8 * sizeof(Index))) / value + 1);
  }

  STRIDEWISE_HOST_DEVICE Index value() const { return value_; }

  STRIDEWISE_HOST_DEVICE Division divide(Index dividend) const {
    const Index quotient = (multiply_high(dividend, multiplier_) + dividend) >> shift_;
    return {quotient, dividend - quotient * value_};
  }

 private:
  Index value_ = 1;
  Index multiplier_ = 0;
  uint32_t shift_ = 0;
};

}  // namespace stridewise::cuda
