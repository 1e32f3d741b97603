// Rotary position embedding: each pair of a head's features is turned by an angle of its own.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

struct RotaryOptions {
  int64_t features = 0;  ///< How many of a head's first features turn. Zero means all.

  /// Whether a pair is two neighbours. Otherwise it has one from each half of those features.
  bool is_interleaved = false;
};

/// `x * cosines + turned * sines` along the last axis, where a pair (a, b) turns to (-b, a). The
/// tables broadcast to `x`, and so each feature has its own.
Placeholder rotate(Composer& composer, const Placeholder& x, const Placeholder& cosines,
                   const Placeholder& sines, bool is_interleaved);

/// `x` is `[batch, heads, tokens, size]`. The tables have a column for each pair, and a row for
/// each position, or without `positions` they are `[batch, tokens, pairs]`.
Placeholder rotate_features(Composer& composer, const Placeholder& x, const Placeholder& cosines,
                            const Placeholder& sines, const OptionalPlaceholder& positions,
                            const RotaryOptions& options);

}  // namespace stridewise
