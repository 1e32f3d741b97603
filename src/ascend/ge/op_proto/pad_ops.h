// Padding. Paddings are a (before, after) row for each axis, and a negative one crops.

#ifndef STRIDEWISE_OP_PROTO_PAD_OPS_H
#define STRIDEWISE_OP_PROTO_PAD_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// Fills with zeros.
REG_OP(Pad)
    .INPUT(x, any)
    .INPUT(paddings, indices)
    .OUTPUT(y, as x)
    .OP_END_FACTORY_REG(Pad)

REG_OP(PadD)
    .INPUT(x, any)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(paddings, ListListInt)
    .OP_END_FACTORY_REG(PadD)

/// Fills with the scalar `constant_values`.
REG_OP(PadV2)
    .INPUT(x, those of the product)
    .INPUT(paddings, indices)
    .INPUT(constant_values, as x)
    .OUTPUT(y, as x)
    .OP_END_FACTORY_REG(PadV2)

REG_OP(PadV2D)
    .INPUT(x, those of the product)
    .INPUT(constant_values, as x)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(paddings, ListListInt)
    .OP_END_FACTORY_REG(PadV2D)

/// The modes are "constant", "reflect" and "edge". The paddings are a flat list: pair by pair if
/// contiguous, and otherwise all those before followed by all those after.
REG_OP(PadV3)
    .INPUT(x, any)
    .INPUT(paddings, indices)
    .OPTIONAL_INPUT(constant_values, any)
    .OUTPUT(y, as x)
    .ATTR(mode, String, "constant")
    .ATTR(paddings_contiguous, Bool, true)
    .OP_END_FACTORY_REG(PadV3)

}  // namespace ge
// clang-format on

#endif
