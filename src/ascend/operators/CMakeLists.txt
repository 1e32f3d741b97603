# libopapi: the operators, on a private copy of the engine.

stridewise_add_ascend_library(opapi
  SOURCES
    call.cc
    convolution.cc
    elementwise.cc
    matrices.cc
    movement.cc
    operand.cc
    padding.cc
    parameters.cc
    program.cc
    quantization.cc
    resampling.cc
    statistics.cc
  LIBRARIES nnopbase ascendcl stridewise_internal
)

# These files only translate, so they are built to be small.
target_compile_options(opapi PRIVATE $<$<CONFIG:Release>:-Os>)

# Clients include a header for each family of operators, by either of two paths. All of them lead
# to aclnn_operators.h.
set(families
  abs acos adaptive_avg_pool2d add addmm ascend_quant ascend_quant_v3 atan avgpool2d batch_matmul
  batch_norm cast cat ceil circular_pad2d circular_pad3d clamp constant_pad_nd convolution copy cos
  div erf exp fill_scalar flatten floor gather_v2 gelu gelu_v2 gemm global_average_pool hardsigmoid
  hardswish hardtanh im2col layer_norm leaky_relu logsoftmax matmul max_pool max_pool2d_with_indices
  maximum mean mm mul neg permute pow_tensor_tensor quant_convolution quantize reciprocal reduce_sum
  reflection_pad1d reflection_pad2d reflection_pad3d relu replication_pad1d replication_pad2d
  replication_pad3d resize round sigmoid silu sin slice slice_v2 softmax split_tensor sqrt sub tanh
  upsample_bilinear_2d upsample_nearest_2d upsample_nearest_2d_v2 zero
)
set(forwarders ${CMAKE_CURRENT_BINARY_DIR}/include)
foreach(family IN LISTS families)
  file(CONFIGURE OUTPUT ${forwarders}/aclnnop/aclnn_${family}.h
    CONTENT "#include \"aclnn_operators.h\"\n")
  file(CONFIGURE OUTPUT ${forwarders}/aclnnop/level2/aclnn_${family}.h
    CONTENT "#include \"../aclnn_operators.h\"\n")
endforeach()
stridewise_ascend_headers(${forwarders})
