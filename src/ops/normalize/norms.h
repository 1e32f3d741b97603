// Operators that are built on p-norms and on moments. Each computes in float32 at least.

#pragma once

#include "ops/compose/composer.h"
#include "ops/resample/pool.h"

namespace stridewise {

/// The axes stay, with size 1.
Placeholder norms_over(Composer& composer, const Placeholder& x, AxisSet axes, double p);

/// The same for any `p`. 0 counts the elements that are not zero, and the infinities take the
/// largest and the smallest magnitude.
Placeholder general_norms(Composer& composer, const Placeholder& x, AxisSet axes, double p);

/// The norm of each window. The pool's kind and divisor are not read.
Placeholder pool_norms(Composer& composer, const Placeholder& x, PoolOptions window, double p);

/// Divides by the norms along an axis. Where that is 0, so is the result.
Placeholder divide_by_norms(Composer& composer, const Placeholder& x, int64_t axis, double p);

/// The population's. The axes stay, with size 1.
Placeholder variances_over(Composer& composer, const Placeholder& x, AxisSet axes);

/// (x - mean) / (deviation + epsilon)
Placeholder standardize(Composer& composer, const Placeholder& x, AxisSet axes, double epsilon);

}  // namespace stridewise
