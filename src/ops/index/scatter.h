// Copies a tensor, and writes updates where indices point. Updates that meet are applied in
// row-major order, on any number of threads. Indices are as for gathering.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

enum class ScatterRule : uint8_t { replace, add, multiply, minimum, maximum };

struct Scattering {
  Placeholder x;
  Placeholder indices;
  Placeholder updates;
  ScatterRule rule = ScatterRule::replace;
};

/// The inverse of `gather_elements`.
Placeholder scatter_elements(Composer& composer, const Scattering& given, int64_t axis);

/// The inverse of `gather_slabs`.
Placeholder scatter_slabs(Composer& composer, const Scattering& given);

/// Puts each element at the row-major number that its index gives, among zeros of this shape.
Placeholder unpool(Composer& composer, const Placeholder& x, const Placeholder& indices,
                   const Dims& shape);

/// Writes `update` into each entry of a batch of caches, from its own start along `axis`. If
/// `wraps`, what passes the end comes round to the beginning.
Placeholder update_caches(Composer& composer, const Placeholder& caches, const Placeholder& update,
                          const OptionalPlaceholder& starts, int64_t axis, bool wraps);

}  // namespace stridewise
