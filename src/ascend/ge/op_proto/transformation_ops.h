// Operators that regroup or reorder axes.

#ifndef STRIDEWISE_OP_PROTO_TRANSFORMATION_OPS_H
#define STRIDEWISE_OP_PROTO_TRANSFORMATION_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// Gives a matrix whose rows are the axes before `axis`.
REG_OP(Flatten)
    .INPUT(x, any)
    .OUTPUT(y, as x)
    .ATTR(axis, Int, 1)
    .OP_END_FACTORY_REG(Flatten)

/// Axis i of y is axis perm[i] of x.
REG_OP(Transpose)
    .INPUT(x, any)
    .INPUT(perm, indices)
    .OUTPUT(y, as x)
    .OP_END_FACTORY_REG(Transpose)

REG_OP(TransposeD)
    .INPUT(x, any)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(perm, ListInt)
    .OP_END_FACTORY_REG(TransposeD)

}  // namespace ge
// clang-format on

#endif
