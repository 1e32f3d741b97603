add_library(aclnn_test_client STATIC client.cc)
target_link_libraries(aclnn_test_client PUBLIC opapi nnopbase ascendcl GTest::gtest)
target_compile_options(aclnn_test_client PRIVATE -O0)

stridewise_add_tests(aclnn_tests
  SOURCES
    arithmetic_test.cc
    gradients_test.cc
    meta_test.cc
    tensors_test.cc
    transformer_test.cc
    windows_test.cc
  LIBRARIES aclnn_test_client
)

# The libraries read their environment once, so each mode and each product needs a process.
stridewise_add_tests(aclnn_checked_tests SOURCES checked_test.cc LIBRARIES aclnn_test_client)

add_test(NAME Aclnn.OperatorsInCheckedMode COMMAND aclnn_tests --gtest_filter=*Operators*)
set_tests_properties(Aclnn.OperatorsInCheckedMode PROPERTIES
  ENVIRONMENT STRIDEWISE_CHECK=1
  FAIL_REGULAR_EXPRESSION "stridewise: ")

foreach(chip Ascend910_9391 Ascend910B1 Ascend310B1 Ascend310P3 Ascend910A)
  add_test(NAME Aclnn.PadOn${chip} COMMAND aclnn_tests --gtest_filter=*PadTakesTheTypesOf*)
  set_tests_properties(Aclnn.PadOn${chip} PROPERTIES ENVIRONMENT STRIDEWISE_SOC=${chip})
endforeach()

# A C++11 program that sees only the toolkit's folders, and links none of its libraries.
set(toolkit ${PROJECT_BINARY_DIR}/ascend/ascend-toolkit/latest)
add_executable(aclnn_loader loader.cc)
set_target_properties(aclnn_loader PROPERTIES CXX_STANDARD 11)
target_include_directories(aclnn_loader PRIVATE ${toolkit}/include)
target_link_libraries(aclnn_loader PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(aclnn_loader opapi)
add_dependencies(stridewise_tests aclnn_loader)

add_test(NAME Aclnn.LoadsByName COMMAND aclnn_loader)
set_tests_properties(Aclnn.LoadsByName PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${toolkit}/lib64)
