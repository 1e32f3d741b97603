// From real numbers to codes, and back from sums of codes.

#ifndef STRIDEWISE_OP_PROTO_QUANTIZE_OPS_H
#define STRIDEWISE_OP_PROTO_QUANTIZE_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// Rounds and saturates x * scale + offset. The modes are "Round", "Floor", "Ceil" and "Trunc".
REG_OP(AscendQuant)
    .INPUT(x, floats)
    .OUTPUT(y, int8 or int4)
    .REQUIRED_ATTR(scale, Float)
    .REQUIRED_ATTR(offset, Float)
    .ATTR(sqrt_mode, Bool, false)
    .ATTR(round_mode, String, "Round")
    .ATTR(dst_type, Int, DT_INT8)
    .OP_END_FACTORY_REG(AscendQuant)

/// Multiplies by one scale, or by one for each channel. A uint64 has a float32 in its low half.
REG_OP(AscendDequant)
    .INPUT(x, int32)
    .INPUT(deq_scale, uint64 or float16)
    .OUTPUT(y, float32 or float16)
    .ATTR(sqrt_mode, Bool, false)
    .ATTR(relu_flag, Bool, false)
    .ATTR(dtype, Int, DT_FLOAT)
    .OP_END_FACTORY_REG(AscendDequant)

}  // namespace ge
// clang-format on

#endif
