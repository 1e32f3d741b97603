// The gradient operators. This is a part of aclnn_operators.h, which is the file to include.
//
// `dy` is the gradient of the forward operator's output, and other parameters are that operator's.
// Outputs are overwritten, not added to. One that `output_mask` turns off is not looked at.

#ifndef STRIDEWISE_ACLNNOP_ACLNN_OPERATORS_H
#include "aclnn_operators.h"
#elif !defined(STRIDEWISE_ACLNNOP_ACLNN_GRADIENTS_H)
#define STRIDEWISE_ACLNNOP_ACLNN_GRADIENTS_H

extern "C" {

// Padding, pooling and resizing. `self` gives only its shape.

ACLNN_OPERATOR(ReflectionPad1dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* padding, aclTensor* dx);
ACLNN_OPERATOR(ReflectionPad2dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* padding, aclTensor* dx);
ACLNN_OPERATOR(ReflectionPad3dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* padding, aclTensor* dx);
ACLNN_OPERATOR(ReplicationPad1dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* padding, aclTensor* dx);
ACLNN_OPERATOR(ReplicationPad2dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* padding, aclTensor* dx);
ACLNN_OPERATOR(ReplicationPad3dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* padding, aclTensor* dx);
ACLNN_OPERATOR(CircularPad2dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* padding, aclTensor* dx);
ACLNN_OPERATOR(CircularPad3dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* padding, aclTensor* dx);
ACLNN_OPERATOR(AvgPool2dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* kernel_size, const aclIntArray* strides,
               const aclIntArray* paddings, bool ceil_mode, bool count_include_pad,
               int64_t divisor_override, int8_t cube_math_type, aclTensor* dx);
ACLNN_OPERATOR(AvgPool3dBackward, const aclTensor* dy, const aclTensor* self,
               const aclIntArray* kernel_size, const aclIntArray* strides,
               const aclIntArray* paddings, bool ceil_mode, bool count_include_pad,
               int64_t divisor_override, aclTensor* dx);
ACLNN_OPERATOR(AdaptiveAvgPool2dBackward, const aclTensor* dy, const aclTensor* self,
               aclTensor* dx);
ACLNN_OPERATOR(AdaptiveAvgPool3dBackward, const aclTensor* dy, const aclTensor* self,
               aclTensor* dx);
ACLNN_OPERATOR(MaxPool2dWithIndicesBackward, const aclTensor* dy, const aclTensor* self,
               const aclTensor* indices, const aclIntArray* kernel_size, const aclIntArray* stride,
               const aclIntArray* padding, const aclIntArray* dilation, bool ceil_mode,
               aclTensor* dx);
ACLNN_OPERATOR(MaxPool2dWithMaskBackward, const aclTensor* dy, const aclTensor* self,
               const aclTensor* mask, const aclIntArray* kernel_size, const aclIntArray* stride,
               const aclIntArray* padding, const aclIntArray* dilation, bool ceil_mode,
               aclTensor* dx);
ACLNN_OPERATOR(MaxPool3dWithArgmaxBackward, const aclTensor* dy, const aclTensor* self,
               const aclTensor* indices, const aclIntArray* kernel_size, const aclIntArray* stride,
               const aclIntArray* padding, const aclIntArray* dilation, bool ceil_mode,
               aclTensor* dx);
ACLNN_OPERATOR(AdaptiveMaxPool2dBackward, const aclTensor* dy, const aclTensor* self,
               const aclTensor* indices, aclTensor* dx);

/// `input_size` is the whole shape of `dx`.
ACLNN_OPERATOR(UpsampleNearest2dBackward, const aclTensor* dy, const aclIntArray* output_size,
               const aclIntArray* input_size, double height_scale, double width_scale,
               aclTensor* dx);
ACLNN_OPERATOR(UpsampleBilinear2dBackward, const aclTensor* dy, const aclIntArray* output_size,
               const aclIntArray* input_size, bool align_corners, double height_scale,
               double width_scale, aclTensor* dx);
ACLNN_OPERATOR(UpsampleBilinear2dBackwardV2, const aclTensor* dy, const aclIntArray* output_size,
               const aclIntArray* input_size, bool align_corners, double height_scale,
               double width_scale, aclTensor* dx);

// Convolution.

/// `bias_sizes` is ignored.
ACLNN_OPERATOR(ConvolutionBackward, const aclTensor* dy, const aclTensor* input,
               const aclTensor* weight, const aclIntArray* bias_sizes, const aclIntArray* stride,
               const aclIntArray* padding, const aclIntArray* dilation, bool transposed,
               const aclIntArray* output_padding, int groups, const aclBoolArray* output_mask,
               int8_t cube_math_type, aclTensor* dx, aclTensor* dw, aclTensor* db);

ACLNN_OPERATOR(ConvTbcBackward, const aclTensor* dy, const aclTensor* input,
               const aclTensor* weight, const aclTensor* bias, int64_t pad, int8_t cube_math_type,
               aclTensor* dx, aclTensor* dw, aclTensor* db);
ACLNN_OPERATOR(Im2colBackward, const aclTensor* dy, const aclIntArray* input_size,
               const aclIntArray* kernel_size, const aclIntArray* dilation,
               const aclIntArray* padding, const aclIntArray* stride, aclTensor* dx);

// Normalisations, which take the statistics that the forward operators gave.

ACLNN_OPERATOR(BatchNormBackward, const aclTensor* dy, const aclTensor* input,
               const aclTensor* weight, const aclTensor* running_mean,
               const aclTensor* running_variance, const aclTensor* save_mean,
               const aclTensor* save_variance, bool training, double eps,
               const aclBoolArray* output_mask, aclTensor* dx, aclTensor* dweight,
               aclTensor* dbias);
ACLNN_OPERATOR(LayerNormBackward, const aclTensor* dy, const aclTensor* input,
               const aclIntArray* normalized_shape, const aclTensor* mean, const aclTensor* rstd,
               const aclTensor* weight, const aclTensor* bias, const aclBoolArray* output_mask,
               aclTensor* dx, aclTensor* dweight, aclTensor* dbias);
ACLNN_OPERATOR(GroupNormBackward, const aclTensor* dy, const aclTensor* input,
               const aclTensor* mean, const aclTensor* rstd, const aclTensor* gamma, int64_t images,
               int64_t channels, int64_t pixels, int64_t groups, const aclBoolArray* output_mask,
               aclTensor* dx, aclTensor* dgamma, aclTensor* dbeta);
ACLNN_OPERATOR(RmsNormGrad, const aclTensor* dy, const aclTensor* x, const aclTensor* rstd,
               const aclTensor* gamma, aclTensor* dx, aclTensor* dgamma);

// Activations. `y` is the forward output.

/// With a threshold of 0 this is the gradient of Relu, from its input or its output.
ACLNN_OPERATOR(ThresholdBackward, const aclTensor* dy, const aclTensor* self,
               const aclScalar* threshold, aclTensor* dx);

/// `approximate` is "none" or "tanh".
ACLNN_OPERATOR(GeluBackwardV2, const aclTensor* dy, const aclTensor* x, const char* approximate,
               aclTensor* dx);

ACLNN_OPERATOR(GeluBackward, const aclTensor* dy, const aclTensor* x, aclTensor* dx);
ACLNN_OPERATOR(LeakyReluBackward, const aclTensor* dy, const aclTensor* self,
               const aclScalar* negative_slope, bool self_is_result, aclTensor* dx);
ACLNN_OPERATOR(SigmoidBackward, const aclTensor* dy, const aclTensor* y, aclTensor* dx);
ACLNN_OPERATOR(TanhBackward, const aclTensor* dy, const aclTensor* y, aclTensor* dx);
ACLNN_OPERATOR(SiluBackward, const aclTensor* dy, const aclTensor* x, aclTensor* dx);
ACLNN_OPERATOR(HardsigmoidBackward, const aclTensor* dy, const aclTensor* x, aclTensor* dx);
ACLNN_OPERATOR(HardswishBackward, const aclTensor* dy, const aclTensor* x, aclTensor* dx);
ACLNN_OPERATOR(HardtanhBackward, const aclTensor* dy, const aclTensor* x, const aclScalar* min,
               const aclScalar* max, aclTensor* dx);
ACLNN_OPERATOR(EluBackward, const aclTensor* dy, const aclScalar* alpha, const aclScalar* scale,
               const aclScalar* input_scale, bool is_result, const aclTensor* self_or_result,
               aclTensor* dx);
ACLNN_OPERATOR(SoftplusBackward, const aclTensor* dy, const aclTensor* x, const aclScalar* beta,
               const aclScalar* threshold, aclTensor* dx);
ACLNN_OPERATOR(MishBackward, const aclTensor* dy, const aclTensor* x, aclTensor* dx);
ACLNN_OPERATOR(PreluBackward, const aclTensor* dy, const aclTensor* x, const aclTensor* weight,
               aclTensor* dx, aclTensor* dweight);
ACLNN_OPERATOR(SoftmaxBackward, const aclTensor* dy, const aclTensor* y, int64_t dim,
               aclTensor* dx);
ACLNN_OPERATOR(LogSoftmaxBackward, const aclTensor* dy, const aclTensor* y, int64_t dim,
               aclTensor* dx);
ACLNN_OPERATOR(SwiGluGrad, const aclTensor* dy, const aclTensor* x, int64_t dim, aclTensor* dx);

}  // extern "C"

#endif
