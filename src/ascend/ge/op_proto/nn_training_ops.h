// Optimisers, which update variables.

#ifndef STRIDEWISE_OP_PROTO_NN_TRAINING_OPS_H
#define STRIDEWISE_OP_PROTO_NN_TRAINING_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// accum = accum * momentum + grad, and then var -= lr * accum.
REG_OP(ApplyMomentum)
    .INPUT(var, floats)
    .INPUT(accum, as var)
    .INPUT(lr, as var)
    .INPUT(grad, as var)
    .INPUT(momentum, as var)
    .OUTPUT(var, as var)
    .ATTR(use_nesterov, Bool, false)
    .ATTR(use_locking, Bool, false)
    .OP_END_FACTORY_REG(ApplyMomentum)

}  // namespace ge
// clang-format on

#endif
