stridewise_add_tests(ops_test
  SOURCES
    conv_cases.cc
    conv_integer_test.cc
    conv_property_test.cc
    conv_reuse_test.cc
    conv_stencil_test.cc
    conv_test.cc
    conv_transpose_test.cc
    conv_winograd_guard_test.cc
    conv_winograd_test.cc
    convert_test.cc
    pad_property_test.cc
    pad_test.cc
    winograd_cases.cc
  LIBRARIES stridewise_test_support
)

stridewise_add_tests(spatial_test
  SOURCES
    bands_test.cc
    matmul_test.cc
    resample_test.cc
    shape_test.cc
  LIBRARIES stridewise_test_support
)

stridewise_add_tests(elementwise_test
  SOURCES
    conversion_test.cc
    elementwise_test.cc
    normalize_test.cc
    reduce_test.cc
    unary_test.cc
  LIBRARIES stridewise_test_support
)
