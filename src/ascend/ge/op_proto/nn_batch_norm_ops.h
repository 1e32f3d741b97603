// Batch normalisation.

#ifndef STRIDEWISE_OP_PROTO_NN_BATCH_NORM_OPS_H
#define STRIDEWISE_OP_PROTO_NN_BATCH_NORM_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

/// While `is_training`, it uses the batch's own mean and variance, and must be given neither.
REG_OP(BatchNorm)
    .INPUT(x, floats)
    .INPUT(scale, float32)
    .INPUT(offset, float32)
    .OPTIONAL_INPUT(mean, float32)
    .OPTIONAL_INPUT(variance, float32)
    .OUTPUT(y, as x)
    .OUTPUT(batch_mean, float32)
    .OUTPUT(batch_variance, float32)
    .OUTPUT(reserve_space_1, float32)
    .OUTPUT(reserve_space_2, float32)
    .OUTPUT(reserve_space_3, float32)
    .ATTR(epsilon, Float, 0.0001F)
    .ATTR(data_format, String, "NHWC")
    .ATTR(is_training, Bool, true)
    .ATTR(exponential_avg_factor, Float, 1.0F)
    .OP_END_FACTORY_REG(BatchNorm)

}  // namespace ge
// clang-format on

#endif
