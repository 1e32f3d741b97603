// The gradients of activations. `dy` has the shape of `x`, and results are float32 at least.

#pragma once

#include "ops/compose/composer.h"
#include "ops/elementwise/derivative.h"

namespace stridewise {

Placeholder differentiate(Composer& composer, const Derivative& derivative, const Placeholder& x,
                          const Placeholder& dy);

struct GradientPair {
  Placeholder first;
  Placeholder second;
};

/// Of `x` and of the slopes, which have its rank and broadcast to it.
GradientPair prelu_gradients(Composer& composer, const Placeholder& x, const Placeholder& slopes,
                             const Placeholder& dy);

/// Of the two factors of `silu(a) * b`.
GradientPair swiglu_gradients(Composer& composer, const Placeholder& a, const Placeholder& b,
                              const Placeholder& dy);

/// From the result `y`, which for a `logarithm` is that of log-softmax.
Placeholder softmax_gradient(Composer& composer, const Placeholder& y, const Placeholder& dy,
                             int64_t axis, bool logarithm);

/// The cross-entropy of each row's softmax against weights for its classes, with the classes' axis
/// kept, and then `softmax - labels`.
GradientPair cross_entropy(Composer& composer, const Placeholder& logits,
                           const Placeholder& labels);

}  // namespace stridewise
