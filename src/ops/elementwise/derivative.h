#pragma once

#include "kernels/map/derivative.h"
#include "ops/elementwise/map.h"

namespace stridewise {

using kernels::Curve;

struct Derivative {
  /// For any kind but a formula.
  static Derivative of(const Activation& activation) {
    static_assert(static_cast<int>(Activation::Kind::gelu) == static_cast<int>(Curve::gelu));
    return {static_cast<Curve>(activation.kind), {activation.alpha, activation.beta}};
  }

  /// Of the inputs that `DerivativeKernels` names. Throws unless they are floating-point.
  MapFunction function(DType dtype) const {
    const auto& table = kernels::table<kernels::DerivativeKernels>();
    const auto index = static_cast<int>(curve);
    return MapFunction::choose({table.float32[index], table.float64[index]}, dtype, constants);
  }

  Curve curve;
  MapConstants constants = {};
};

}  // namespace stridewise
