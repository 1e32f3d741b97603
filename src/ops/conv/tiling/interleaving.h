// Any window is made of windows whose stride and dilation are 1.
//
// With g the greatest common divisor of the two, outputs dilation / g apart and taps stride / g
// apart move through the input in the same steps. So the outputs fall into interleaved sequences,
// and so do the taps, and one of each make a plain convolution.

#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "core/axis.h"

namespace stridewise {

inline int64_t output_spacing(const Axis& axis) {
  return axis.dilation / std::gcd(axis.stride, axis.dilation);
}

inline int64_t tap_spacing(const Axis& axis) {
  return axis.stride / std::gcd(axis.stride, axis.dilation);
}

/// `count` numbers cut into pieces of `length`, whose members lie `spacing` apart. Pieces are in
/// the order of their first members, and the last ones may be short.
struct Interleaving {
  int64_t pieces() const {
    return count / (length * spacing) * spacing + std::min(count % (length * spacing), spacing);
  }

  int64_t first_of(int64_t piece) const {
    return piece / spacing * length * spacing + piece % spacing;
  }

  int64_t members_from(int64_t first) const {
    return std::min(length, (count - first - 1) / spacing + 1);
  }

  int64_t whole_pieces() const {
    const int64_t rest = count % (length * spacing);
    return count / (length * spacing) * spacing +
           std::max<int64_t>(rest - (length - 1) * spacing, 0);
  }

  bool operator==(const Interleaving&) const = default;

  int64_t count = 1;
  int64_t length = 1;
  int64_t spacing = 1;
};

}  // namespace stridewise
