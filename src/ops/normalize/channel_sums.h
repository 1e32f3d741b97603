// The two sums per channel that batch normalisation needs in either direction, in one pass.
//
// With `d = x - centre`, they are those of `d` and `d * d`, or given a gradient `g`, of `g` and
// `g * d`. They are float64, and are cut into parts by a rule that ignores the thread count.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

/// Lists of float64.
struct ChannelSums {
  Placeholder sums;
  Placeholder products;
};

/// Whether `x` is `[N, C, ...]` with some elements, which are computed in float32.
bool suits_channel_sums(const TensorSpec& x);

/// `g` has the shape of `x`, and `centres` has an element for each channel.
ChannelSums sum_channels(Composer& composer, const Placeholder& x, const Placeholder& centres,
                         const OptionalPlaceholder& g = std::nullopt);

}  // namespace stridewise
