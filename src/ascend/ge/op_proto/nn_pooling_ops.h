// Pooling. `ksize` and `strides` have an entry for each axis of x, in the order of `data_format`.

#ifndef STRIDEWISE_OP_PROTO_NN_POOLING_OPS_H
#define STRIDEWISE_OP_PROTO_NN_POOLING_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// The padding is "SAME" or "VALID", here and in AvgPool.
REG_OP(MaxPool)
    .INPUT(x, floats or bytes)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(padding, String)
    .ATTR(data_format, String, "NHWC")
    .OP_END_FACTORY_REG(MaxPool)

REG_OP(AvgPool)
    .INPUT(x, floats)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(padding, String)
    .ATTR(data_format, String, "NHWC")
    .OP_END_FACTORY_REG(AvgPool)

/// "CALCULATED" padding takes `pads`, which are top, bottom, left and right.
REG_OP(MaxPoolV3)
    .INPUT(x, floats or bytes)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .ATTR(padding_mode, String, "CALCULATED")
    .ATTR(pads, ListInt, {0, 0, 0, 0})
    .ATTR(data_format, String, "NCHW")
    .ATTR(global_pooling, Bool, false)
    .ATTR(ceil_mode, Bool, false)
    .OP_END_FACTORY_REG(MaxPoolV3)

/// `exclusive` leaves the padding out of the divisor.
REG_OP(AvgPoolV2)
    .INPUT(x, floats)
    .OUTPUT(y, as x)
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .ATTR(padding_mode, String, "CALCULATED")
    .ATTR(pads, ListInt, {0, 0, 0, 0})
    .ATTR(data_format, String, "NCHW")
    .ATTR(global_pooling, Bool, false)
    .ATTR(ceil_mode, Bool, false)
    .ATTR(exclusive, Bool, true)
    .ATTR(divisor_override, Int, 0)
    .OP_END_FACTORY_REG(AvgPoolV2)

}  // namespace ge
// clang-format on

#endif
