// Functions of one tensor, element by element.

#pragma once

#include "ops/elementwise/map.h"

namespace stridewise {

struct Unary {
  enum class Kind : uint8_t {
    // For all numbers.
    abs,
    negate,
    sign,
    relu,
    shrink,     ///< x < -alpha ? x + beta : x > alpha ? x - beta : 0
    threshold,  ///< x <= alpha ? beta : x

    // For floating-point numbers.
    sqrt,
    reciprocal,
    exp,
    expm1,
    log,
    log1p,
    erf,
    sin,
    cos,
    tan,
    asin,
    acos,
    atan,
    sinh,
    cosh,
    asinh,
    acosh,
    atanh,
    floor,
    ceil,
    round,  ///< Ties go to even.
    sigmoid,
    tanh,
    hard_swish,
    gelu,
    gelu_tanh,
    softplus,
    softsign,
    mish,
    leaky_relu,        ///< x < 0 ? alpha * x : x
    thresholded_relu,  ///< x > alpha ? x : 0
    hard_sigmoid,      ///< min(max(alpha * x + beta, 0), 1)
    selu,              ///< beta * (x < 0 ? alpha * (exp(gamma * x) - 1) : x)
    soft_ramp,         ///< alpha * x > beta ? x : softplus(alpha * x) / alpha
    celu,              ///< x < 0 ? alpha * (exp(x / alpha) - 1) : x
    swish,             ///< x * sigmoid(alpha * x)
    affine,            ///< alpha * x + beta
    scaled_tanh,       ///< alpha * tanh(beta * x)
    is_nan,
    is_infinite,  ///< Minus infinity counts unless alpha is 0, and infinity unless beta is.

    // For integers.
    bitwise_not,

    // For bool.
    logical_not,
  };

  DType output_dtype(DType input) const {
    return kind == Kind::is_nan || kind == Kind::is_infinite ? DType::boolean : input;
  }

  /// These throw if the function is not defined for the type.
  MapFunction function(DType dtype) const;
  MapPlan plan(const TensorSpec& x, const TensorSpec& out) const;

  Kind kind;
  double alpha = 0;
  double beta = 0;
  double gamma = 1;
};

/// Converts `x` to the type of `out`. Integers that do not fit an integer type lose their high
/// bits.
MapPlan plan_cast(const TensorSpec& x, const TensorSpec& out, const Narrowing& narrowing);

}  // namespace stridewise
