// Numbers and lists as people type them.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "stridewise/padding.h"
#include "stridewise/scalar.h"

namespace stridewise::cli {

int64_t parse_integer(std::string_view text);

/// An integer of at least 1.
int64_t parse_count(std::string_view text);

/// Reads "1,2", "1x2", "[1, 2]" or "(1, 2)".
std::vector<int64_t> parse_list(std::string_view text);

/// A list with a number for each axis, so "[]" will do for a tensor of rank 0.
Dims parse_dims(std::string_view text);

/// A list of finite numbers that need not be whole.
std::vector<double> parse_decimals(std::string_view text);

/// An integer keeps all its 64 bits. Also reads decimals, "nan", "inf", "true" and "false".
Scalar parse_scalar(std::string_view text);

/// Groups an even count of numbers as before, after, before, after, ...
Pads pair_up(const std::vector<int64_t>& numbers);

/// A pair for each axis of `shape`, or one number for every side.
Pads pads_for_array(const std::vector<int64_t>& numbers, const Dims& shape);

}  // namespace stridewise::cli
