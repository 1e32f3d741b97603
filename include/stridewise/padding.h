// The words that padding and convolution share.

#pragma once

#include <cstdint>
#include <string_view>

#include "stridewise/dims.h"
#include "stridewise/export.h"

namespace stridewise {

/// How many elements to add at each end of one axis. A negative count removes elements.
struct Padding {
  constexpr Padding() = default;
  constexpr Padding(int64_t both) : before(both), after(both) {}
  constexpr Padding(int64_t before_count, int64_t after_count)
      : before(before_count), after(after_count) {}

  bool operator==(const Padding&) const = default;

  int64_t before = 0;
  int64_t after = 0;
};

/// One `Padding` per axis, first axis first.
using Pads = PerAxis<Padding>;

/// What the added elements hold, shown for `a b c` with two more on each side.
enum class PadMode : uint8_t {
  constant,   ///< 0 0 a b c 0 0
  reflect,    ///< c b a b c b a
  symmetric,  ///< b a a b c c b
  edge,       ///< a a a b c c c
  wrap,       ///< b c a b c a b
};

/// Padding that follows from the input's size. "Same" gives `ceil(size / stride)` outputs.
enum class AutoPad : uint8_t {
  none,        ///< Use the given pads.
  valid,       ///< No padding.
  same_upper,  ///< An odd element goes at the end, as in TensorFlow and PyTorch.
  same_lower,  ///< An odd element goes at the start.
};

STRIDEWISE_API std::string_view to_string(PadMode mode);

/// The inverse of `to_string`. Throws for an unknown name, listing the known ones.
STRIDEWISE_API PadMode parse_pad_mode(std::string_view name);

/// Reads "valid", "same_upper", "same_lower" or "same", which is "same_upper", in any case.
STRIDEWISE_API AutoPad parse_auto_pad(std::string_view name);

}  // namespace stridewise
