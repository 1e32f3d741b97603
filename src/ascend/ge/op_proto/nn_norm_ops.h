// Softmax.

#ifndef STRIDEWISE_OP_PROTO_NN_NORM_OPS_H
#define STRIDEWISE_OP_PROTO_NN_NORM_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// Normalises over all of `axes` at once.
REG_OP(SoftmaxV2)
    .INPUT(x, floats)
    .OUTPUT(y, as x)
    .ATTR(axes, ListInt, {-1})
    .ATTR(half_to_float, Bool, false)
    .OP_END_FACTORY_REG(SoftmaxV2)

}  // namespace ge
// clang-format on

#endif
