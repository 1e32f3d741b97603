// Convolutions. The formats of the descriptors of x and filter say what their axes are.
//
// Pads are top, bottom, left and right. Other lists have an entry for each axis of x, in its order.
// For int8 and int4 codes, `offset_x` is the code in the padding. A transposed convolution also has
// it in the gaps that its strides leave between the pixels of x.

#ifndef STRIDEWISE_OP_PROTO_NN_CALCULATION_OPS_H
#define STRIDEWISE_OP_PROTO_NN_CALCULATION_OPS_H

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(Conv2D)
    .INPUT(x, floats or codes)
    .INPUT(filter, as x)
    .OPTIONAL_INPUT(bias, as y)
    .OPTIONAL_INPUT(offset_w, reserved)
    .OUTPUT(y, as x or int32)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Conv2D)

/// Its pads start with front and back.
REG_OP(Conv3D)
    .INPUT(x, floats or codes)
    .INPUT(filter, as x)
    .OPTIONAL_INPUT(bias, as y)
    .OPTIONAL_INPUT(offset_w, reserved)
    .OUTPUT(y, as x or int32)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NDHWC")
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Conv3D)

/// With an HWCN filter [H, W, C, K], channel c gives the channels c * K + k.
REG_OP(DepthwiseConv2D)
    .INPUT(x, floats or codes)
    .INPUT(filter, as x)
    .OPTIONAL_INPUT(bias, as y)
    .OPTIONAL_INPUT(offset_w, reserved)
    .OUTPUT(y, as x or int32)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(data_format, String, "NHWC")
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(DepthwiseConv2D)

/// `input_size` is the shape of y, here and below.
REG_OP(Conv2DTranspose)
    .INPUT(input_size, indices)
    .INPUT(x, floats or codes)
    .INPUT(filter, as x)
    .OPTIONAL_INPUT(bias, as y)
    .OPTIONAL_INPUT(offset_w, reserved)
    .OUTPUT(y, as x or int32)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .ATTR(output_padding, ListInt, {0, 0, 0, 0})
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Conv2DTranspose)

REG_OP(Conv2DTransposeD)
    .INPUT(x, floats or codes)
    .INPUT(filter, as x)
    .OPTIONAL_INPUT(bias, as y)
    .OPTIONAL_INPUT(offset_w, reserved)
    .OUTPUT(y, as x or int32)
    .REQUIRED_ATTR(input_size, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .ATTR(output_padding, ListInt, {0, 0, 0, 0})
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Conv2DTransposeD)

REG_OP(Conv2DBackpropInput)
    .INPUT(input_size, indices)
    .INPUT(filter, floats)
    .INPUT(out_backprop, as filter)
    .OUTPUT(y, as filter)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .OP_END_FACTORY_REG(Conv2DBackpropInput)

REG_OP(Conv2DBackpropInputD)
    .INPUT(filter, floats)
    .INPUT(out_backprop, as filter)
    .OUTPUT(y, as filter)
    .REQUIRED_ATTR(input_size, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .OP_END_FACTORY_REG(Conv2DBackpropInputD)

/// The gradient of Conv2D's filter. Unless y has a format, it is NCHW for NCHW x and otherwise HWCN.
REG_OP(Conv2DBackpropFilter)
    .INPUT(x, floats)
    .INPUT(filter_size, indices)
    .INPUT(out_backprop, as x)
    .OUTPUT(y, float32)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .OP_END_FACTORY_REG(Conv2DBackpropFilter)

REG_OP(Conv2DBackpropFilterD)
    .INPUT(x, floats)
    .INPUT(out_backprop, as x)
    .OUTPUT(y, float32)
    .REQUIRED_ATTR(filter_size, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .OP_END_FACTORY_REG(Conv2DBackpropFilterD)

/// A transposed convolution of NCHW data, whose strides are only those of H and W.
REG_OP(Deconvolution)
    .INPUT(x, floats or codes)
    .INPUT(filter, as x)
    .OPTIONAL_INPUT(bias, as y)
    .OPTIONAL_INPUT(offset_w, reserved)
    .OUTPUT(y, as x or int32)
    .ATTR(strides, ListInt, {1, 1})
    .ATTR(pads, ListInt, {0, 0, 0, 0})
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NCHW")
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Deconvolution)

}  // namespace ge
// clang-format on

#endif
