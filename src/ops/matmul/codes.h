// A product with weights that are quantised in groups, as those of language models are.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

/// They stand for `(codes + offsets) * scales`.
struct GroupedCodes {
  Placeholder codes;   ///< `[depth, columns]`, of int8 or int4.
  Placeholder scales;  ///< It broadcasts to `[groups, columns]`, and so do the offsets.
  OptionalPlaceholder offsets;
  int64_t group_size;  ///< Along the depth. Zero means all of it.
};

/// `x @ weights + bias`, in float32. The weights are widened a cache's worth at a time.
Placeholder multiply_by_codes(Composer& composer, const Placeholder& x, const GroupedCodes& weights,
                              const OptionalPlaceholder& bias);

}  // namespace stridewise
