// Values that last from run to run.

#ifndef STRIDEWISE_OP_PROTO_STATE_OPS_H
#define STRIDEWISE_OP_PROTO_STATE_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// The graphs of a session share it by its name. It is described through y, and x stays unconnected.
REG_OP(Variable)
    .INPUT(x, any)
    .OUTPUT(y, any)
    .ATTR(index, Int, 0)
    .ATTR(value, Tensor, Tensor())
    .ATTR(container, String, "")
    .ATTR(shared_name, String, "")
    .OP_END_FACTORY_REG(Variable)

}  // namespace ge
// clang-format on

#endif
