stridewise_add_tests(engine_test
  SOURCES
    pad_operator_test.cc
  LIBRARIES stridewise_test_support
)
