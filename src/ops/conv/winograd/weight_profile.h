// Whether a layer's weights look learned, and how much each input channel counts under them.
//
// A transform lets every input of a tile meet every tap, and the products that do not belong cancel
// only up to rounding. That is harmless where all of an output's inputs count for something, as
// they do under learned weights. Masks, counters and box filters are made to be exact instead.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/conv/weights.h"
#include "runtime/isa.h"

namespace stridewise {

/// A weight's *relative* magnitude is over the mean of its filter.
struct WeightProfile {
  struct Format {
    int64_t groups;
    Isa isa;

    bool operator==(const Format&) const = default;
  };

  WeightProfile(const ConvWeights& weights, const Format& format);

  /// Why the layer needs plain sums, as in "the weights are whole numbers". The other members mean
  /// something only if this is empty.
  std::string_view objection;

  /// For each input channel, the usual relative magnitude of its weights, or zero if some of its
  /// taps count for far less than the others.
  std::vector<float> typical;

  /// That magnitude again, raised where some filter leans on the channel far more than the others
  /// do.
  std::vector<float> leverage;

  /// The share of all weights that are far below what is typical of their channel.
  double negligible_share = 0;

  /// The mean magnitude of the largest filter.
  float scale = 0;
};

}  // namespace stridewise
