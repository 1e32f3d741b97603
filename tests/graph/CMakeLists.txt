stridewise_add_tests(engine_test
  SOURCES
    chain_test.cc
    concatenation_test.cc
    conv_operator_test.cc
    fusion_test.cc
    keep_codes_test.cc
    pad_operator_test.cc
    product_fusion_test.cc
    program_test.cc
    quantized_fusion_test.cc
    random_graph_test.cc
  LIBRARIES stridewise_test_support
)

stridewise_add_tests(engine_memory_test SOURCES memory_test.cc LIBRARIES stridewise_test_support)
