#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

struct TopOptions {
  int64_t axis = -1;
  bool takes_largest = true;
};

struct TopElements {
  Placeholder values;
  Placeholder indices;
};

/// The best `count` along an axis, in order. Of equals the first is better, and NaN is larger than
/// any number.
TopElements top_elements(Composer& composer, const Placeholder& x, int64_t count,
                         const TopOptions& options);

}  // namespace stridewise
