// Activations.

#ifndef STRIDEWISE_OP_PROTO_NONLINEAR_FUC_OPS_H
#define STRIDEWISE_OP_PROTO_NONLINEAR_FUC_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(Relu)
    .INPUT(x, numbers)
    .OUTPUT(y, as x)
    .OP_END_FACTORY_REG(Relu)

REG_OP(Relu6)
    .INPUT(x, numbers)
    .OUTPUT(y, as x)
    .OP_END_FACTORY_REG(Relu6)

REG_OP(Sigmoid)
    .INPUT(x, floats)
    .OUTPUT(y, as x)
    .OP_END_FACTORY_REG(Sigmoid)

}  // namespace ge
// clang-format on

#endif
