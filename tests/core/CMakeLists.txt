stridewise_add_tests(core_tests
  SOURCES
    axis_test.cc
    check_test.cc
    float_formats_test.cc
    overlap_test.cc
    scalar_test.cc
    view_test.cc
    view_transforms_test.cc
  LIBRARIES stridewise_internal
)
