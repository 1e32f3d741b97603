add_library(stridewise_test_support STATIC checks.cc pad_case.cc random.cc)
target_include_directories(stridewise_test_support PUBLIC ..)
target_link_libraries(stridewise_test_support PUBLIC stridewise_internal GTest::gmock
  PRIVATE stridewise_references)
