stridewise_add_tests(ge_tests
  SOURCES
    channels_last_test.cc
    client.cc
    convolution_test.cc
    interface_test.cc
    offline_test.cc
    operators_test.cc
    padding_test.cc
    reference.cc
    session_test.cc
    training_test.cc
  LIBRARIES graph ascendcl stridewise_internal
)
target_compile_definitions(ge_tests PRIVATE GE_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# The libraries read their environment once, so each setting needs a process.
add_test(NAME Ge.ProductFromTheEnvironment COMMAND ge_tests --gtest_filter=*Environment*)
set_tests_properties(Ge.ProductFromTheEnvironment PROPERTIES ENVIRONMENT STRIDEWISE_SOC=Ascend310P3)

add_test(NAME Ge.DeviceTensorsInCheckedMode COMMAND ge_tests --gtest_filter=*Device*)
set_tests_properties(Ge.DeviceTensorsInCheckedMode PROPERTIES
  ENVIRONMENT STRIDEWISE_CHECK=1
  FAIL_REGULAR_EXPRESSION "stridewise: ")

# tests/cli builds this against an installed toolkit. The target is here for clang-tidy.
add_executable(ge_network EXCLUDE_FROM_ALL network.cc)
target_link_libraries(ge_network PRIVATE graph)
target_include_directories(ge_network PRIVATE
  ${PROJECT_SOURCE_DIR}/src/ascend/ge/include/graph ${PROJECT_SOURCE_DIR}/src/ascend/ge/include/ge)
