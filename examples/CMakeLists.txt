set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(stridewise_quick_start quick_start.cc)
target_link_libraries(stridewise_quick_start PRIVATE stridewise::stridewise)

add_executable(stridewise_demo demo.cc)
target_link_libraries(stridewise_demo PRIVATE stridewise::stridewise)

add_executable(stridewise_classify classify.cc)
target_link_libraries(stridewise_classify PRIVATE stridewise::stridewise)

# The tests build these two again, by hand, against an installed copy.
if(STRIDEWISE_ASCEND)
  add_executable(stridewise_ascend_example ascend_pad_and_convolve.cc)
  target_include_directories(stridewise_ascend_example PRIVATE
    ${PROJECT_BINARY_DIR}/ascend/ascend-toolkit/latest/include)
  target_link_libraries(stridewise_ascend_example PRIVATE opapi nnopbase ascendcl)

  add_executable(stridewise_ascend_graph_example ascend_pad_v2_graph.cc)
  target_link_libraries(stridewise_ascend_graph_example PRIVATE graph ge_runner)
endif()

if(STRIDEWISE_TESTS)
  add_test(NAME Examples.Demo COMMAND stridewise_demo)
  set_tests_properties(Examples.Demo PROPERTIES
    PASS_REGULAR_EXPRESSION "..0, 0, 0, 1, 2, 0, 0...*matches the float64 reference")

  add_test(NAME Examples.QuickStart COMMAND stridewise_quick_start)
  set_tests_properties(Examples.QuickStart PROPERTIES
    PASS_REGULAR_EXPRESSION "1, 1, 4., .2, 2, 5., .3, 3, 6.*1, 2, 1., .1, 2, 1")
endif()
