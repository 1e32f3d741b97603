// Integer arithmetic on sizes.

#pragma once

#include <cstdint>
#include <limits>
#include <optional>

namespace stridewise {

/// Holds any sum or product of two sizes, so that a formula can be checked once, at its end.
__extension__ using Wide = __int128;

/// `value`, if it fits in 64 bits.
constexpr std::optional<int64_t> narrow(Wide value) {
  if (value < std::numeric_limits<int64_t>::min() || value > std::numeric_limits<int64_t>::max()) {
    return std::nullopt;
  }
  return static_cast<int64_t>(value);
}

/// For a count that is not negative and a positive divisor.
constexpr int64_t divide_up(int64_t count, int64_t divisor) {
  return count / divisor + (count % divisor != 0 ? 1 : 0);
}

/// Rounds towards minus infinity, for a positive divisor.
constexpr int64_t divide_down(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr int64_t round_up(int64_t count, int64_t multiple) {
  return divide_up(count, multiple) * multiple;
}

/// The size of each piece when `count` is cut as evenly as can be into pieces of at most `limit`.
constexpr int64_t even_piece(int64_t count, int64_t limit) {
  return count <= limit ? count : divide_up(count, divide_up(count, limit));
}

}  // namespace stridewise
