// Checkpoints.

#ifndef STRIDEWISE_OP_PROTO_SAVE_OPS_H
#define STRIDEWISE_OP_PROTO_SAVE_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// Hands its inputs to the callback that the session has under "Save".
REG_OP(Save)
    .DYNAMIC_INPUT(tensors, any)
    .OP_END_FACTORY_REG(Save)

}  // namespace ge
// clang-format on

#endif
