// An operator that a client declares, and that the library cannot run.

#pragma once

#include "array_ops.h"

// clang-format off
namespace ge {

REG_OP(Custom)
    .INPUT(x, TensorType({DT_FLOAT, DT_INT32}))
    .DYNAMIC_INPUT(more, "T")
    .OUTPUT(first, not even C++)
    .OUTPUT(second, "T")
    .DYNAMIC_OUTPUT(rest, "T")
    .ATTR(sizes, ListInt, {1, 2})
    .ATTR(label, String, "none")
    .REQUIRED_ATTR(factor, Float)
    .DATATYPE(T, TensorType::ALL())
    .OP_END_FACTORY_REG(Custom)

}  // namespace ge
// clang-format on
