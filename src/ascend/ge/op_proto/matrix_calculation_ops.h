// Products of two matrices.

#ifndef STRIDEWISE_OP_PROTO_MATRIX_CALCULATION_OPS_H
#define STRIDEWISE_OP_PROTO_MATRIX_CALCULATION_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(MatMul)
    .INPUT(x1, numbers)
    .INPUT(x2, as x1)
    .OPTIONAL_INPUT(bias, as y)
    .OUTPUT(y, as x1)
    .ATTR(transpose_x1, Bool, false)
    .ATTR(transpose_x2, Bool, false)
    .OP_END_FACTORY_REG(MatMul)

REG_OP(MatMulV2)
    .INPUT(x1, numbers or codes)
    .INPUT(x2, as x1)
    .OPTIONAL_INPUT(bias, as y)
    .OPTIONAL_INPUT(offset_w, reserved)
    .OUTPUT(y, as x1 or int32)
    .ATTR(transpose_x1, Bool, false)
    .ATTR(transpose_x2, Bool, false)
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(MatMulV2)

}  // namespace ge
// clang-format on

#endif
