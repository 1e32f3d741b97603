// Gated linear units, such as SwiGLU.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

struct GatedUnit {
  Placeholder y;     ///< `gate(a) * b`
  Placeholder gate;  ///< `gate(a)`
};

GatedUnit gated_unit(Composer& composer, const Unary& gate, const Placeholder& a,
                     const Placeholder& b);

}  // namespace stridewise
