stridewise_add_tests(ops_test
  SOURCES
    ../kernels/convert_test.cc
    conv/algorithms.cc
    conv/backward/backward_test.cc
    conv/backward/winograd_test.cc
    conv/cases.cc
    conv/conv_test.cc
    conv/depthwise/integer_stencil_test.cc
    conv/depthwise/integer_test.cc
    conv/depthwise/sliding_test.cc
    conv/depthwise/stencil_test.cc
    conv/integer_property_test.cc
    conv/integer_test.cc
    conv/machine_test.cc
    conv/property_test.cc
    conv/reuse_test.cc
    conv/rounded_algorithms_test.cc
    conv/rounded_test.cc
    conv/transposed/layer_test.cc
    conv/transposed/overlaps_test.cc
    conv/transposed/spread_test.cc
    conv/winograd/cases.cc
    conv/winograd/float_test.cc
    conv/winograd/guard_test.cc
    pad/backward_test.cc
    pad/pad_test.cc
    pad/property_test.cc
  LIBRARIES stridewise_test_support
)

stridewise_add_tests(spatial_test
  SOURCES
    bands/bands_test.cc
    correlate/correlate_test.cc
    even_cut_test.cc
    gemm/gemm_test.cc
    gemm/offsets_test.cc
    gemm/short_sums_test.cc
    gemm/skipping_test.cc
    matmul/matmul_test.cc
    resample/pool_test.cc
    resample/resize_test.cc
    select/select_test.cc
    shape/shape_test.cc
  LIBRARIES stridewise_test_support
)

stridewise_add_tests(elementwise_test
  SOURCES
    elementwise/byte_map_test.cc
    elementwise/conversion_test.cc
    elementwise/convert_test.cc
    elementwise/elementwise_test.cc
    elementwise/unary_test.cc
    normalize/normalize_test.cc
    reduce/fingerprint_test.cc
    reduce/reduce_test.cc
  LIBRARIES stridewise_test_support
)

stridewise_add_tests(composed_test
  SOURCES
    compose/composer_test.cc
    gradient/training_test.cc
    index/index_test.cc
    resample/sample_test.cc
    sequence/sequence_test.cc
    signal/signal_test.cc
  LIBRARIES stridewise_test_support
)
