// Sources of data, and operators that only move it.

#ifndef STRIDEWISE_OP_PROTO_ARRAY_OPS_H
#define STRIDEWISE_OP_PROTO_ARRAY_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// Input number `index` of the graph. Its x stays unconnected.
REG_OP(Data)
    .INPUT(x, any)
    .OUTPUT(y, as x)
    .ATTR(index, Int, 0)
    .OP_END_FACTORY_REG(Data)

REG_OP(Const)
    .OUTPUT(y, as value)
    .ATTR(value, Tensor, Tensor())
    .OP_END_FACTORY_REG(Const)

REG_OP(Constant)
    .OUTPUT(y, as value)
    .ATTR(value, Tensor, Tensor())
    .OP_END_FACTORY_REG(Constant)

REG_OP(Identity)
    .INPUT(x, any)
    .OUTPUT(y, as x)
    .OP_END_FACTORY_REG(Identity)

/// "REFLECT" leaves the border element out of the mirror, and "SYMMETRIC" repeats it.
REG_OP(MirrorPad)
    .INPUT(x, any)
    .INPUT(paddings, indices)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(mode, String)
    .OP_END_FACTORY_REG(MirrorPad)

/// `shape` replaces `num_axes` sizes from `axis` on. In it, -1 is inferred and 0 keeps a size.
REG_OP(Reshape)
    .INPUT(x, any)
    .INPUT(shape, indices)
    .OUTPUT(y, as x)
    .ATTR(axis, Int, 0)
    .ATTR(num_axes, Int, -1)
    .OP_END_FACTORY_REG(Reshape)

}  // namespace ge
// clang-format on

#endif
