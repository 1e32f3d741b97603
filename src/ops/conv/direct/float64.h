#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

/// Threaded scalar loops, for float64.
extern const ConvAlgorithm plain_float64;

/// An activation's formula, as it is written.
double activate(const Activation& activation, double value);

}  // namespace stridewise
