// What a person wants to know of a network's output.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stridewise/view.h"

namespace stridewise {

struct Summary {
  /// For any tensor that is not empty.
  explicit Summary(const View& x);

  int64_t nans;

  // These mean something only if there is no NaN.
  double lowest;
  double mean;
  double highest;
};

/// The scores' indices, highest first. Ties keep their order, and NaN comes last.
std::vector<int64_t> best_first(std::span<const double> scores);

/// Replaces scores, of which there is at least one, by their softmax.
void to_probabilities(std::span<double> scores);

}  // namespace stridewise
