// Concatenation. It joins all the slots of x, whatever N says.

#ifndef STRIDEWISE_OP_PROTO_SPLIT_COMBINATION_OPS_H
#define STRIDEWISE_OP_PROTO_SPLIT_COMBINATION_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(Concat)
    .INPUT(concat_dim, indices)
    .DYNAMIC_INPUT(x, any)
    .OUTPUT(y, as x)
    .ATTR(N, Int, 1)
    .OP_END_FACTORY_REG(Concat)

REG_OP(ConcatV2)
    .DYNAMIC_INPUT(x, any)
    .INPUT(concat_dim, indices)
    .OUTPUT(y, as x)
    .ATTR(N, Int, 1)
    .OP_END_FACTORY_REG(ConcatV2)

REG_OP(ConcatD)
    .DYNAMIC_INPUT(x, any)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(concat_dim, Int)
    .ATTR(N, Int, 1)
    .OP_END_FACTORY_REG(ConcatD)

}  // namespace ge
// clang-format on

#endif
