#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

/// Of each matrix in the last two axes, by Gaussian elimination with pivoting, in float64.
Placeholder determinants(Composer& composer, const Placeholder& x);

}  // namespace stridewise
