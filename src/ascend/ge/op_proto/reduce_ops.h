// Means, and batch normalisation with given statistics.

#ifndef STRIDEWISE_OP_PROTO_REDUCE_OPS_H
#define STRIDEWISE_OP_PROTO_REDUCE_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// The format of x says where its channels are.
REG_OP(BNInfer)
    .INPUT(x, floats)
    .INPUT(scale, float32)
    .INPUT(offset, float32)
    .INPUT(mean, float32)
    .INPUT(variance, float32)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(epsilon, Float)
    .OP_END_FACTORY_REG(BNInfer)

REG_OP(ReduceMean)
    .INPUT(x, numbers)
    .INPUT(axes, indices)
    .OUTPUT(y, as x)
    .ATTR(keep_dims, Bool, false)
    .ATTR(noop_with_empty_axes, Bool, true)
    .OP_END_FACTORY_REG(ReduceMean)

REG_OP(ReduceMeanD)
    .INPUT(x, numbers)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(axes, ListInt)
    .ATTR(keep_dims, Bool, false)
    .ATTR(noop_with_empty_axes, Bool, false)
    .OP_END_FACTORY_REG(ReduceMeanD)

}  // namespace ge
// clang-format on

#endif
