# libopapi: the operators, and the one copy of the engine. libgraph reaches that through ../engine.

stridewise_add_ascend_library(opapi
  SOURCES
    ../engine/builder.cc
    ../engine/onnx_model.cc
    ../engine/runner.cc
    ../engine/services.cc
    activation_gradients.cc
    attention.cc
    call.cc
    convolution.cc
    elementwise.cc
    filters.cc
    grouped_products.cc
    indexing.cc
    matrices.cc
    movement.cc
    normalization.cc
    operand.cc
    padding.cc
    parameters.cc
    pooling.cc
    program.cc
    quantization.cc
    resizing.cc
    statistics.cc
  LIBRARIES nnopbase ascendcl stridewise_internal
)

# These files only translate, so they are built to be small.
target_compile_options(opapi PRIVATE $<$<CONFIG:Release>:-Os>)

# Clients include a header for each family of operators, by either of two paths. All of them lead
# to aclnn_operators.h.
set(families
  abs acos adaptive_avg_pool2d adaptive_avg_pool2d_backward adaptive_avg_pool3d
  adaptive_avg_pool3d_backward adaptive_max_pool2d adaptive_max_pool2d_backward add add_rms_norm
  addcdiv addmm arange argmax argsort ascend_quant ascend_quant_v3 atan avgpool2d avgpool2d_backward
  avgpool3d avgpool3d_backward batch_matmul batch_norm batch_norm_backward cast cat ceil
  circular_pad2d circular_pad2d_backward circular_pad3d circular_pad3d_backward clamp
  constant_pad_nd convolution convolution_backward copy cos cumsum div elu elu_backward embedding
  eq_tensor erf exp fill_scalar flatten floor fused_infer_attention_score_v2
  fused_infer_attention_score_v3 gather_v2 geglu gelu gelu_backward gelu_backward_v2 gelu_v2 gemm
  ger global_average_pool group_norm group_norm_backward grouped_matmul_v3 gt_scalar hardsigmoid
  hardsigmoid_backward hardswish hardswish_backward hardtanh hardtanh_backward im2col
  im2col_backward index_copy index_fill_tensor index_select layer_norm layer_norm_backward
  leaky_relu leaky_relu_backward log logical_not logsoftmax logsoftmax_backward masked_fill_scalar
  masked_fill_tensor matmul max_pool max_pool2d_with_indices max_pool2d_with_indices_backward
  max_pool3d_with_argmax max_pool3d_with_argmax_backward maximum mean mish mish_backward mm mul mv
  neg norm permute pow pow_tensor_tensor prelu prelu_backward quant_convolution quantize reciprocal
  recurrent_gated_delta_rule reduce_sum reflection_pad1d reflection_pad1d_backward reflection_pad2d
  reflection_pad2d_backward reflection_pad3d reflection_pad3d_backward relu repeat repeat_interleave
  replication_pad1d replication_pad1d_backward replication_pad2d replication_pad2d_backward
  replication_pad3d replication_pad3d_backward resize rms_norm rms_norm_grad roll
  rotary_position_embedding round scatter sigmoid sigmoid_backward sign silu silu_backward sin slice
  slice_v2 softmax softmax_backward softmax_cross_entropy_with_logits softplus softplus_backward
  split_tensor sqrt sub sum swi_glu swi_glu_grad tanh tanh_backward threshold threshold_backward
  topk trans_matmul_weight triangular_solve tril triu upsample_bilinear_2d
  upsample_bilinear_2d_backward upsample_bilinear_2d_backward_v2 upsample_nearest_2d
  upsample_nearest_2d_backward upsample_nearest_2d_v2 weight_quant_batch_matmul_v2 zero
)
set(forwarders ${CMAKE_CURRENT_BINARY_DIR}/include)
foreach(family IN LISTS families)
  file(CONFIGURE OUTPUT ${forwarders}/aclnnop/aclnn_${family}.h
    CONTENT "#include \"aclnn_operators.h\"\n")
  file(CONFIGURE OUTPUT ${forwarders}/aclnnop/level2/aclnn_${family}.h
    CONTENT "#include \"../aclnn_operators.h\"\n")
endforeach()
stridewise_ascend_headers(${forwarders})
