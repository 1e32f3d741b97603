// Looks for integers that give a quantised sum's very results, in little over half the time.
//
// The sum is linear in its two codes, but for float32's rounding, which can tip a near tie either
// way. There are only 65,536 pairs of codes, however. Given the factors, each pair's result
// confines the offset to an interval, and usually these all overlap. They do not where exact ties
// go to even, as with scales that are powers of two.

#pragma once

#include <optional>

#include "kernels/map/quantized.h"

namespace stridewise {

/// For a rule that has none yet.
std::optional<kernels::FixedPointSum> find_fixed_point(const kernels::QuantizedArithmetic& rule);

}  // namespace stridewise
