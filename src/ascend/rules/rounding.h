// The names that Ascend's quantisers have for their ways of rounding.

#pragma once

#include <string_view>

#include "core/names.h"
#include "ops/elementwise/quantize.h"

namespace stridewise::ascend {

inline Rounding parse_round_mode(std::string_view name) {
  struct Mode {
    std::string_view name;
    Rounding rounding;
  };
  static constexpr Mode modes[] = {
      {"round", Rounding::half_even}, {"rint", Rounding::half_even},     {"floor", Rounding::down},
      {"ceil", Rounding::up},         {"trunc", Rounding::towards_zero},
  };
  return find_by_name(modes, name, "round_mode").rounding;
}

}  // namespace stridewise::ascend
