#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

struct CumulativeOptions {
  enum class Kind : uint8_t { sum, product, log_sum_exp };

  Kind kind = Kind::sum;
  int64_t axis = 0;
  bool is_exclusive = false;  ///< Whether an element's total leaves that element out.
  bool is_reversed = false;
};

/// Running totals along an axis, one term after another, in the elements' compute type.
Placeholder accumulate(Composer& composer, const Placeholder& x, const CumulativeOptions& options);

}  // namespace stridewise
