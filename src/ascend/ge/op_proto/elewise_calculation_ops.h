// Arithmetic, element by element. Operands broadcast as in NumPy.

#ifndef STRIDEWISE_OP_PROTO_ELEWISE_CALCULATION_OPS_H
#define STRIDEWISE_OP_PROTO_ELEWISE_CALCULATION_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(Add)
    .INPUT(x1, numbers)
    .INPUT(x2, as x1)
    .OUTPUT(y, as x1)
    .OP_END_FACTORY_REG(Add)

REG_OP(Mul)
    .INPUT(x1, numbers)
    .INPUT(x2, numbers)
    .OUTPUT(y, one that holds both)
    .OP_END_FACTORY_REG(Mul)

/// Adds a list along the channels.
REG_OP(BiasAdd)
    .INPUT(x, numbers)
    .INPUT(bias, as x)
    .OUTPUT(y, as x)
    .ATTR(data_format, String, "NHWC")
    .OP_END_FACTORY_REG(BiasAdd)

REG_OP(ClipByValue)
    .INPUT(x, numbers)
    .INPUT(clip_value_min, as x)
    .INPUT(clip_value_max, as x)
    .OUTPUT(y, as x)
    .OP_END_FACTORY_REG(ClipByValue)

/// Gives the Variable at `ref` a value.
REG_OP(Assign)
    .INPUT(ref, any)
    .INPUT(value, as ref)
    .OUTPUT(ref, as ref)
    .ATTR(validate_shape, Bool, true)
    .ATTR(use_locking, Bool, false)
    .OP_END_FACTORY_REG(Assign)

REG_OP(Cast)
    .INPUT(x, any)
    .OUTPUT(y, dst_type)
    .REQUIRED_ATTR(dst_type, Int)
    .OP_END_FACTORY_REG(Cast)

}  // namespace ge
// clang-format on

#endif
