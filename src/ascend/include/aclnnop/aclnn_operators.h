// Every operator. The header of each family, such as aclnn_convolution.h, includes this one.
//
// An operator is two functions. aclnn<Name>GetWorkspaceSize checks the arguments, touches no data,
// and returns an executor and the size of the workspace that it needs. aclnn<Name> queues that
// executor's work on a stream. The caller makes the outputs, and any tensor may be strided.

#ifndef STRIDEWISE_ACLNNOP_ACLNN_OPERATORS_H
#define STRIDEWISE_ACLNNOP_ACLNN_OPERATORS_H

#include "../aclnn/aclnn_base.h"

#define ACLNN_OPERATOR(Name, ...)                                                       \
  ACL_FUNC_VISIBILITY aclnnStatus aclnn##Name##GetWorkspaceSize(                        \
      __VA_ARGS__, uint64_t* workspace_size, aclOpExecutor** executor);                 \
  ACL_FUNC_VISIBILITY aclnnStatus aclnn##Name(void* workspace, uint64_t workspace_size, \
                                              aclOpExecutor* executor, aclrtStream stream)

extern "C" {

// Padding. Lists are (before, after) pairs, last axis first. A negative entry crops.

ACLNN_OPERATOR(ConstantPadNd, const aclTensor* self, const aclIntArray* pad, const aclScalar* value,
               aclTensor* out);
ACLNN_OPERATOR(ReflectionPad1d, const aclTensor* self, const aclIntArray* padding, aclTensor* out);
ACLNN_OPERATOR(ReflectionPad2d, const aclTensor* self, const aclIntArray* padding, aclTensor* out);
ACLNN_OPERATOR(ReflectionPad3d, const aclTensor* self, const aclIntArray* padding, aclTensor* out);
ACLNN_OPERATOR(ReplicationPad1d, const aclTensor* self, const aclIntArray* padding, aclTensor* out);
ACLNN_OPERATOR(ReplicationPad2d, const aclTensor* self, const aclIntArray* padding, aclTensor* out);
ACLNN_OPERATOR(ReplicationPad3d, const aclTensor* self, const aclIntArray* padding, aclTensor* out);
ACLNN_OPERATOR(CircularPad2d, const aclTensor* self, const aclIntArray* padding, aclTensor* out);
ACLNN_OPERATOR(CircularPad3d, const aclTensor* self, const aclIntArray* padding, aclTensor* out);

// Convolution. Lists start at the outermost spatial axis, and a single entry stands for all.

/// `bias` may be null. `output_padding` is ignored unless `transposed`.
ACLNN_OPERATOR(Convolution, const aclTensor* input, const aclTensor* weight, const aclTensor* bias,
               const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
               bool transposed, const aclIntArray* output_padding, int64_t groups,
               aclTensor* output, int8_t cube_math_type);

ACLNN_OPERATOR(ConvDepthwise2d, const aclTensor* self, const aclTensor* weight,
               const aclIntArray* kernel_size, const aclTensor* bias, const aclIntArray* stride,
               const aclIntArray* padding, const aclIntArray* dilation, aclTensor* out,
               int8_t cube_math_type);

/// `self` is [time, batch, channels], and `weight` is [taps, channels, filters].
ACLNN_OPERATOR(ConvTbc, const aclTensor* self, const aclTensor* weight, const aclTensor* bias,
               int64_t pad, aclTensor* out, int8_t cube_math_type);

/// Sums of products of codes, times a `scale` for each output channel. `bias` may be null, `offset`
/// must be, and the padding holds the code `offset_x`.
ACLNN_OPERATOR(QuantConvolution, const aclTensor* input, const aclTensor* weight,
               const aclTensor* bias, const aclTensor* scale, const aclTensor* offset,
               const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
               bool transposed, const aclIntArray* output_padding, int64_t groups, int32_t offset_x,
               const char* round_mode, aclTensor* output);

/// From [N, C, H, W] to [N, C * taps, windows].
ACLNN_OPERATOR(Im2col, const aclTensor* self, const aclIntArray* kernel_size,
               const aclIntArray* dilation, const aclIntArray* padding, const aclIntArray* stride,
               aclTensor* out);

// Pooling and resizing of [N, C, H, W] or [C, H, W]. Lists are (height, width).

ACLNN_OPERATOR(MaxPool, const aclTensor* self, const aclIntArray* kernel_shape,
               const aclIntArray* strides, int64_t auto_pad, const aclIntArray* pads,
               const aclIntArray* dilations, int64_t ceil_mode, aclTensor* out);

/// An index is `row * width + column`.
ACLNN_OPERATOR(MaxPool2dWithIndices, const aclTensor* self, const aclIntArray* kernel_size,
               const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
               bool ceil_mode, aclTensor* out, aclTensor* indices);

/// The same with an index of `(depth * height + row) * width + column`, for [N, C, D, H, W].
ACLNN_OPERATOR(MaxPool3dWithArgmax, const aclTensor* self, const aclIntArray* kernel_size,
               const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
               bool ceil_mode, aclTensor* out, aclTensor* indices);

/// `mask` is int8 [N, C, taps, 32 * (ceil(windows / 16) + 1)], which only the gradient reads.
ACLNN_OPERATOR(MaxPool2dWithMask, const aclTensor* self, const aclIntArray* kernel_size,
               const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
               bool ceil_mode, aclTensor* out, aclTensor* mask);

/// A `divisor_override` of 0 means none.
ACLNN_OPERATOR(AvgPool2d, const aclTensor* self, const aclIntArray* kernel_size,
               const aclIntArray* strides, const aclIntArray* paddings, bool ceil_mode,
               bool count_include_pad, int64_t divisor_override, int8_t cube_math_type,
               aclTensor* out);

ACLNN_OPERATOR(AvgPool3d, const aclTensor* self, const aclIntArray* kernel_size,
               const aclIntArray* strides, const aclIntArray* paddings, bool ceil_mode,
               bool count_include_pad, int64_t divisor_override, aclTensor* out);
ACLNN_OPERATOR(AdaptiveAvgPool3d, const aclTensor* self, const aclIntArray* output_size,
               aclTensor* out);
ACLNN_OPERATOR(AdaptiveMaxPool2d, const aclTensor* self, const aclIntArray* output_size,
               aclTensor* out, aclTensor* indices);
ACLNN_OPERATOR(AdaptiveAvgPool2d, const aclTensor* self, const aclIntArray* output_size,
               aclTensor* out);
ACLNN_OPERATOR(UpsampleNearest2d, const aclTensor* self, const aclIntArray* output_size,
               aclTensor* out);

/// Here and in the next, a scale is ignored unless it leads to `output_size`.
ACLNN_OPERATOR(UpsampleNearest2dV2, const aclTensor* self, const aclIntArray* output_size,
               float height_scale, float width_scale, aclTensor* out);

ACLNN_OPERATOR(UpsampleBilinear2d, const aclTensor* self, const aclIntArray* output_size,
               bool align_corners, double height_scale, double width_scale, aclTensor* out);

/// `mode` is "nearest" or "bilinear".
ACLNN_OPERATOR(Resize, const aclTensor* self, const aclFloatArray* scales, const char* mode,
               aclTensor* out);

// Reductions and normalisations. An empty `dims` means every axis.

ACLNN_OPERATOR(ReduceSum, const aclTensor* self, const aclIntArray* dims, bool keep_dims,
               aclDataType dtype, aclTensor* out);
ACLNN_OPERATOR(Mean, const aclTensor* self, const aclIntArray* dims, bool keep_dims,
               aclDataType dtype, aclTensor* out);
ACLNN_OPERATOR(MeanV2, const aclTensor* self, const aclIntArray* dims, bool keep_dims,
               bool noop_with_empty_dims, aclTensor* out);
ACLNN_OPERATOR(GlobalAveragePool, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Norm, const aclTensor* self, const aclScalar* p, const aclIntArray* dims,
               bool keep_dims, aclTensor* out);
ACLNN_OPERATOR(Cumsum, const aclTensor* self, int64_t dim, aclDataType dtype, aclTensor* out);

/// The first maximum wins, and equal elements keep their order.
ACLNN_OPERATOR(ArgMax, const aclTensor* self, int64_t dim, bool keep_dim, aclTensor* out);
ACLNN_OPERATOR(Argsort, const aclTensor* self, int64_t dim, bool descending, aclTensor* out);
ACLNN_OPERATOR(Topk, const aclTensor* self, int64_t k, int64_t dim, bool largest, bool sorted,
               aclTensor* values, aclTensor* indices);

/// `labels` are weights, of the shape [rows, classes] of `features`.
ACLNN_OPERATOR(SoftmaxCrossEntropyWithLogits, const aclTensor* features, const aclTensor* labels,
               aclTensor* loss, aclTensor* backprop);

ACLNN_OPERATOR(Softmax, const aclTensor* self, int64_t dim, aclTensor* out);
ACLNN_OPERATOR(LogSoftmax, const aclTensor* self, int64_t dim, aclTensor* out);

/// Training updates the running statistics, and saves the batch's mean and its population variance.
/// Inference writes only `output`. All tensors but that and `input` may be null.
ACLNN_OPERATOR(BatchNorm, const aclTensor* input, const aclTensor* weight, const aclTensor* bias,
               aclTensor* running_mean, aclTensor* running_variance, bool training, double momentum,
               double eps, aclTensor* output, aclTensor* save_mean, aclTensor* save_variance);

/// All tensors but `input` and `out` may be null.
ACLNN_OPERATOR(LayerNorm, const aclTensor* input, const aclIntArray* normalized_shape,
               const aclTensor* weight, const aclTensor* bias, double eps, aclTensor* out,
               aclTensor* mean, aclTensor* inverse_deviation);

/// `self` is read as [images, channels, pixels]. All tensors but that and `out` may be null.
ACLNN_OPERATOR(GroupNorm, const aclTensor* self, const aclTensor* gamma, const aclTensor* beta,
               int64_t images, int64_t channels, int64_t pixels, int64_t groups, double eps,
               aclTensor* out, aclTensor* mean, aclTensor* rstd);

/// Over the last axes, whose shape `gamma` has. The second also gives `sum`, which is `x1 + x2`.
ACLNN_OPERATOR(RmsNorm, const aclTensor* x, const aclTensor* gamma, double eps, aclTensor* y,
               aclTensor* rstd);
ACLNN_OPERATOR(AddRmsNorm, const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma,
               double eps, aclTensor* y, aclTensor* rstd, aclTensor* sum);

// Functions of each element.

ACLNN_OPERATOR(Relu, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(InplaceRelu, aclTensor* self);
ACLNN_OPERATOR(Sigmoid, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(InplaceSigmoid, aclTensor* self);
ACLNN_OPERATOR(Hardsigmoid, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(InplaceHardsigmoid, aclTensor* self);
ACLNN_OPERATOR(Hardswish, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(InplaceHardswish, aclTensor* self);
ACLNN_OPERATOR(Silu, const aclTensor* self, aclTensor* out);

/// The tanh approximation.
ACLNN_OPERATOR(Gelu, const aclTensor* self, aclTensor* out);

/// `approximate` is 0 for erf, and 1 for tanh.
ACLNN_OPERATOR(GeluV2, const aclTensor* self, int64_t approximate, aclTensor* out);

ACLNN_OPERATOR(LeakyRelu, const aclTensor* self, const aclScalar* negative_slope, aclTensor* out);
ACLNN_OPERATOR(InplaceLeakyRelu, aclTensor* self, const aclScalar* negative_slope);
ACLNN_OPERATOR(Prelu, const aclTensor* x, const aclTensor* weight, aclTensor* out);
ACLNN_OPERATOR(Elu, const aclTensor* self, const aclScalar* alpha, const aclScalar* scale,
               const aclScalar* input_scale, aclTensor* out);
ACLNN_OPERATOR(Softplus, const aclTensor* self, const aclScalar* beta, const aclScalar* threshold,
               aclTensor* out);
ACLNN_OPERATOR(Mish, const aclTensor* x, aclTensor* out);
ACLNN_OPERATOR(Threshold, const aclTensor* self, const aclScalar* threshold, const aclScalar* value,
               aclTensor* out);
ACLNN_OPERATOR(InplaceThreshold, aclTensor* self, const aclScalar* threshold,
               const aclScalar* value);
ACLNN_OPERATOR(Hardtanh, const aclTensor* self, const aclScalar* min, const aclScalar* max,
               aclTensor* out);
ACLNN_OPERATOR(InplaceHardtanh, aclTensor* self, const aclScalar* min, const aclScalar* max);

/// One bound may be null.
ACLNN_OPERATOR(Clamp, const aclTensor* self, const aclScalar* min, const aclScalar* max,
               aclTensor* out);

ACLNN_OPERATOR(ClampMin, const aclTensor* self, const aclScalar* bound, aclTensor* out);
ACLNN_OPERATOR(ClampMax, const aclTensor* self, const aclScalar* bound, aclTensor* out);
ACLNN_OPERATOR(InplaceClampMax, aclTensor* self, const aclScalar* bound);
ACLNN_OPERATOR(Abs, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Acos, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Atan, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Cos, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Erf, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Exp, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(InplaceCos, aclTensor* self);
ACLNN_OPERATOR(InplaceExp, aclTensor* self);
ACLNN_OPERATOR(InplaceSin, aclTensor* self);
ACLNN_OPERATOR(Log, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Sign, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Neg, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Reciprocal, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Sin, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Sqrt, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Tanh, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Ceil, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Floor, const aclTensor* self, aclTensor* out);
ACLNN_OPERATOR(Round, const aclTensor* self, aclTensor* out);

// Arithmetic, which broadcasts. `alpha` multiplies `other`.

ACLNN_OPERATOR(Add, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
               aclTensor* out);
ACLNN_OPERATOR(InplaceAdd, aclTensor* self, const aclTensor* other, const aclScalar* alpha);
ACLNN_OPERATOR(Adds, const aclTensor* self, const aclScalar* other, const aclScalar* alpha,
               aclTensor* out);
ACLNN_OPERATOR(InplaceAdds, aclTensor* self, const aclScalar* other, const aclScalar* alpha);
ACLNN_OPERATOR(Sub, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
               aclTensor* out);
ACLNN_OPERATOR(InplaceSub, aclTensor* self, const aclTensor* other, const aclScalar* alpha);
ACLNN_OPERATOR(Subs, const aclTensor* self, const aclScalar* other, const aclScalar* alpha,
               aclTensor* out);
ACLNN_OPERATOR(InplaceSubs, aclTensor* self, const aclScalar* other, const aclScalar* alpha);
ACLNN_OPERATOR(Mul, const aclTensor* self, const aclTensor* other, aclTensor* out);
ACLNN_OPERATOR(InplaceMul, aclTensor* self, const aclTensor* other);
ACLNN_OPERATOR(Muls, const aclTensor* self, const aclScalar* other, aclTensor* out);
ACLNN_OPERATOR(InplaceMuls, aclTensor* self, const aclScalar* other);
ACLNN_OPERATOR(Div, const aclTensor* self, const aclTensor* other, aclTensor* out);
ACLNN_OPERATOR(InplaceDiv, aclTensor* self, const aclTensor* other);
ACLNN_OPERATOR(Divs, const aclTensor* self, const aclScalar* other, aclTensor* out);
ACLNN_OPERATOR(InplaceDivs, aclTensor* self, const aclScalar* other);
ACLNN_OPERATOR(Maximum, const aclTensor* self, const aclTensor* other, aclTensor* out);
ACLNN_OPERATOR(PowTensorTensor, const aclTensor* self, const aclTensor* exponent, aclTensor* out);
ACLNN_OPERATOR(InplacePowTensorTensor, aclTensor* self, const aclTensor* exponent);
ACLNN_OPERATOR(PowTensorScalar, const aclTensor* self, const aclScalar* exponent, aclTensor* out);
ACLNN_OPERATOR(PowScalarTensor, const aclScalar* self, const aclTensor* exponent, aclTensor* out);
ACLNN_OPERATOR(Sum, const aclTensorList* tensors, aclTensor* out);

/// self + value * dividend / divisor
ACLNN_OPERATOR(Addcdiv, const aclTensor* self, const aclTensor* dividend, const aclTensor* divisor,
               const aclScalar* value, aclTensor* out);
ACLNN_OPERATOR(InplaceAddcdiv, aclTensor* self, const aclTensor* dividend, const aclTensor* divisor,
               const aclScalar* value);

/// These give 1 or 0, in any type.
ACLNN_OPERATOR(GtScalar, const aclTensor* self, const aclScalar* other, aclTensor* out);
ACLNN_OPERATOR(EqTensor, const aclTensor* self, const aclTensor* other, aclTensor* out);
ACLNN_OPERATOR(LogicalNot, const aclTensor* self, aclTensor* out);

ACLNN_OPERATOR(InplaceMaskedFillScalar, aclTensor* self, const aclTensor* mask,
               const aclScalar* value);
ACLNN_OPERATOR(InplaceMaskedFillTensor, aclTensor* self, const aclTensor* mask,
               const aclTensor* value);

// Matrix products. `alpha` multiplies the product, and `beta` what is added to it.

ACLNN_OPERATOR(Matmul, const aclTensor* self, const aclTensor* mat2, aclTensor* out,
               int8_t cube_math_type);
ACLNN_OPERATOR(Mm, const aclTensor* self, const aclTensor* mat2, aclTensor* out,
               int8_t cube_math_type);
ACLNN_OPERATOR(BatchMatMul, const aclTensor* self, const aclTensor* mat2, aclTensor* out,
               int8_t cube_math_type);
ACLNN_OPERATOR(Addmm, const aclTensor* self, const aclTensor* mat1, const aclTensor* mat2,
               const aclScalar* beta, const aclScalar* alpha, aclTensor* out,
               int8_t cube_math_type);
ACLNN_OPERATOR(Gemm, const aclTensor* a, const aclTensor* b, const aclTensor* c, float alpha,
               float beta, int64_t transpose_a, int64_t transpose_b, aclTensor* out,
               int8_t cube_math_type);
ACLNN_OPERATOR(Mv, const aclTensor* self, const aclTensor* vec, aclTensor* out,
               int8_t cube_math_type);
ACLNN_OPERATOR(Ger, const aclTensor* self, const aclTensor* vec2, aclTensor* out);

/// Solves a x = b, and copies `a` to `m`.
ACLNN_OPERATOR(TriangularSolve, const aclTensor* b, const aclTensor* a, bool upper, bool transpose,
               bool unitriangular, aclTensor* x, aclTensor* m);

/// x @ ((weight + antiquant_offset) * antiquant_scale) + bias, for a weight of int8 or int4. A row
/// of the scales serves a group of its rows, or all if the size is 0. The `quant_` pair must be
/// null.
ACLNN_OPERATOR(WeightQuantBatchMatmulV2, const aclTensor* x, const aclTensor* weight,
               const aclTensor* antiquant_scale, const aclTensor* antiquant_offset,
               const aclTensor* quant_scale, const aclTensor* quant_offset, const aclTensor* bias,
               int antiquant_group_size, aclTensor* y);

/// A product for each weight. With `group_type` 0, `group_list` has the running totals of the rows
/// of a single `x`. A `split_item` of 2 or 3 joins the results. `scale` and `offset` must be null.
ACLNN_OPERATOR(GroupedMatmulV3, const aclTensorList* x, const aclTensorList* weight,
               const aclTensorList* bias, const aclTensorList* scale, const aclTensorList* offset,
               const aclTensorList* antiquant_scale, const aclTensorList* antiquant_offset,
               const aclTensor* group_list, int64_t split_item, int64_t group_type,
               aclTensorList* y);

/// This leaves the weight as it lies. The products then take ACL_FORMAT_FRACTAL_NZ as a mere label.
ACLNN_OPERATOR(TransMatmulWeight, aclTensor* weight);

/// The number of elements, with the last two sizes rounded up to 16.
// NOLINTNEXTLINE(readability-identifier-naming)
ACL_FUNC_VISIBILITY aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray* shape,
                                                                 aclDataType type, uint64_t* size);

// Parts of a transformer.

/// softmax(scale * query @ key + pse_shift) @ value, where `atten_mask` hides keys. The layout is
/// "BSH", "BSND", "BNSD" or "BNSD_BSND". From `deq_scale1` up to `num_heads`, all must be null.
ACLNN_OPERATOR(FusedInferAttentionScoreV2, const aclTensor* query, const aclTensorList* key,
               const aclTensorList* value, const aclTensor* pse_shift, const aclTensor* atten_mask,
               const aclIntArray* actual_seq_lengths, const aclIntArray* actual_seq_lengths_kv,
               const aclTensor* deq_scale1, const aclTensor* quant_scale1,
               const aclTensor* deq_scale2, const aclTensor* quant_scale2,
               const aclTensor* quant_offset2, const aclTensor* antiquant_scale,
               const aclTensor* antiquant_offset, const aclTensor* block_table,
               const aclTensor* query_padding_size, const aclTensor* kv_padding_size,
               const aclTensor* key_antiquant_scale, const aclTensor* key_antiquant_offset,
               const aclTensor* value_antiquant_scale, const aclTensor* value_antiquant_offset,
               const aclTensor* key_shared_prefix, const aclTensor* value_shared_prefix,
               const aclIntArray* actual_shared_prefix_len, int64_t num_heads, double scale,
               int64_t pre_tokens, int64_t next_tokens, const char* input_layout,
               int64_t num_key_value_heads, int64_t sparse_mode, int64_t inner_precise,
               int64_t block_size, int64_t antiquant_mode, bool softmax_lse_flag,
               int64_t key_antiquant_mode, int64_t value_antiquant_mode, aclTensor* attention_out,
               aclTensor* softmax_lse);
ACLNN_OPERATOR(FusedInferAttentionScoreV3, const aclTensor* query, const aclTensorList* key,
               const aclTensorList* value, const aclTensor* pse_shift, const aclTensor* atten_mask,
               const aclIntArray* actual_seq_lengths, const aclIntArray* actual_seq_lengths_kv,
               const aclTensor* deq_scale1, const aclTensor* quant_scale1,
               const aclTensor* deq_scale2, const aclTensor* quant_scale2,
               const aclTensor* quant_offset2, const aclTensor* antiquant_scale,
               const aclTensor* antiquant_offset, const aclTensor* block_table,
               const aclTensor* query_padding_size, const aclTensor* kv_padding_size,
               const aclTensor* key_antiquant_scale, const aclTensor* key_antiquant_offset,
               const aclTensor* value_antiquant_scale, const aclTensor* value_antiquant_offset,
               const aclTensor* key_shared_prefix, const aclTensor* value_shared_prefix,
               const aclIntArray* actual_shared_prefix_len, const aclTensor* query_rope,
               const aclTensor* key_rope, const aclTensor* key_rope_antiquant_scale,
               int64_t num_heads, double scale, int64_t pre_tokens, int64_t next_tokens,
               const char* input_layout, int64_t num_key_value_heads, int64_t sparse_mode,
               int64_t inner_precise, int64_t block_size, int64_t antiquant_mode,
               bool softmax_lse_flag, int64_t key_antiquant_mode, int64_t value_antiquant_mode,
               aclTensor* attention_out, aclTensor* softmax_lse);

/// Mode 0 pairs the two halves of the last axis, and 1 neighbours. `out` is const, as it is in the
/// declarations that clients have of their own.
ACLNN_OPERATOR(RotaryPositionEmbedding, const aclTensor* x, const aclTensor* cos,
               const aclTensor* sin, int64_t mode, const aclTensor* out);

/// These halve `dim`, and multiply one half by an activation of the other.
ACLNN_OPERATOR(SwiGlu, const aclTensor* x, int64_t dim, aclTensor* out);
ACLNN_OPERATOR(GeGluV3, const aclTensor* self, int64_t dim, int64_t approximate, bool activate_left,
               aclTensor* out, aclTensor* out_gelu);

// Moving elements.

ACLNN_OPERATOR(Cast, const aclTensor* self, aclDataType dtype, aclTensor* out);
ACLNN_OPERATOR(InplaceCopy, aclTensor* self, const aclTensor* source);
ACLNN_OPERATOR(InplaceFillScalar, aclTensor* self, const aclScalar* value);
ACLNN_OPERATOR(InplaceZero, aclTensor* self);
ACLNN_OPERATOR(Permute, const aclTensor* self, const aclIntArray* dims, aclTensor* out);
ACLNN_OPERATOR(Flatten, const aclTensor* self, int64_t axis, aclTensor* out);
ACLNN_OPERATOR(Slice, const aclTensor* self, int64_t dim, int64_t start, int64_t end, int64_t step,
               aclTensor* out);
ACLNN_OPERATOR(SliceV2, const aclTensor* self, const aclIntArray* starts, const aclIntArray* ends,
               const aclIntArray* axes, const aclIntArray* steps, aclTensor* out);
ACLNN_OPERATOR(Cat, const aclTensorList* tensors, int64_t dim, aclTensor* out);

/// `chunk_size` is the length of each piece.
ACLNN_OPERATOR(SplitTensor, const aclTensor* self, uint64_t chunk_size, int64_t dim,
               aclTensorList* out);

ACLNN_OPERATOR(Repeat, const aclTensor* self, const aclIntArray* repeats, aclTensor* out);
ACLNN_OPERATOR(RepeatInterleaveIntWithDim, const aclTensor* self, int64_t repeats, int64_t dim,
               int64_t output_size, aclTensor* out);
ACLNN_OPERATOR(Roll, const aclTensor* self, const aclIntArray* shifts, const aclIntArray* dims,
               aclTensor* out);
ACLNN_OPERATOR(Tril, const aclTensor* self, int64_t diagonal, aclTensor* out);
ACLNN_OPERATOR(InplaceTril, aclTensor* self, int64_t diagonal);
ACLNN_OPERATOR(Triu, const aclTensor* self, int64_t diagonal, aclTensor* out);
ACLNN_OPERATOR(InplaceTriu, aclTensor* self, int64_t diagonal);

/// Fills `out`, of any shape, in row-major order.
ACLNN_OPERATOR(Arange, const aclScalar* start, const aclScalar* end, const aclScalar* step,
               aclTensor* out);

// Indices, which are int32 or int64. A negative one counts from the end.

ACLNN_OPERATOR(GatherV2, const aclTensor* self, int64_t dim, const aclTensor* index,
               aclTensor* out);
ACLNN_OPERATOR(IndexSelect, const aclTensor* self, int64_t dim, const aclTensor* index,
               aclTensor* out);
ACLNN_OPERATOR(Embedding, const aclTensor* weight, const aclTensor* indices, aclTensor* out);
ACLNN_OPERATOR(IndexCopy, const aclTensor* self, int64_t dim, const aclTensor* index,
               const aclTensor* source, aclTensor* out);
ACLNN_OPERATOR(InplaceIndexCopy, aclTensor* self, int64_t dim, const aclTensor* index,
               const aclTensor* source);
ACLNN_OPERATOR(IndexFillTensor, const aclTensor* self, int64_t dim, const aclIntArray* index,
               const aclScalar* value, aclTensor* out);
ACLNN_OPERATOR(InplaceIndexFillTensor, aclTensor* self, int64_t dim, const aclIntArray* index,
               const aclScalar* value);

/// `reduce` is 0 to replace, 1 to add and 2 to multiply.
ACLNN_OPERATOR(Scatter, const aclTensor* self, int64_t dim, const aclTensor* index,
               const aclTensor* source, int64_t reduce, aclTensor* out);

// Quantisation.

/// round(x / scales) + zero_points, which may be null.
ACLNN_OPERATOR(Quantize, const aclTensor* x, const aclTensor* scales, const aclTensor* zero_points,
               aclDataType dtype, int32_t axis, aclTensor* out);

/// round(x * scale + offset), which may be null. `type` is the aclDataType of `y`, where ACL_INT32
/// stands for eight int4 codes in each word.
ACLNN_OPERATOR(AscendQuant, const aclTensor* x, const aclTensor* scale, const aclTensor* offset,
               bool sqrt_mode, const char* round_mode, int32_t type, aclTensor* y);

ACLNN_OPERATOR(AscendQuantV3, const aclTensor* x, const aclTensor* scale, const aclTensor* offset,
               bool sqrt_mode, const char* round_mode, int32_t type, int32_t axis, aclTensor* y);

}  // extern "C"

#include "aclnn_gradients.h"

#undef ACLNN_OPERATOR

#endif
