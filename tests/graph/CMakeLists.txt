stridewise_add_tests(engine_test
  SOURCES
    operators/conv_test.cc
    operators/pad_test.cc
    passes/fusion_test.cc
    passes/keep_codes_test.cc
    passes/product_fusion_test.cc
    passes/quantized_fusion_test.cc
    plan/chain_test.cc
    plan/concatenation_test.cc
    random_graph_test.cc
    run/program_test.cc
  LIBRARIES stridewise_test_support
)

stridewise_add_tests(engine_memory_test SOURCES run/memory_test.cc LIBRARIES stridewise_test_support)
