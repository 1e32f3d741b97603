// A pool's windows are all alike, but for where the ends of the row cut them short. With margins
// that change no result, those need no table of taps and no checks:
//
//     margin | 0 1 2 3 4 5 6 | margin
//          +---+---+---+---+---+          windows of three taps, two apart

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/resample/filter.h"

namespace stridewise {

struct EvenWindows {
  /// For a row of `size` single elements. Nothing unless its windows are short, and 1 or 2 apart.
  static std::optional<EvenWindows> of(const AxisFilter& filter, int64_t size);

  /// For a row that has `margin` neutral elements on either side.
  kernels::WindowFilter filter() const {
    return {first, step, taps, spacing, weights.data(), outputs};
  }

  static constexpr int64_t margin = 64;

  int64_t first;  ///< Where the first window starts.
  int64_t step;
  int64_t taps;
  int64_t spacing;
  int64_t outputs;
  std::vector<float> weights = {};  ///< As in `WindowFilter`. Those that meet a margin are 0.
};

}  // namespace stridewise
