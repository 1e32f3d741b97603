# Tests that hold on any GPU. They are linked with the emulator, and with CUDA for make gpu-check.
add_library(cuda_test_cases OBJECT copy_test.cc pad_test.cc)
target_link_libraries(cuda_test_cases PUBLIC stridewise_test_support)
target_compile_options(cuda_test_cases PRIVATE -O0)

# A target of its own, so that it is optimised.
add_library(cuda_emulator OBJECT emulator.cc)
target_link_libraries(cuda_emulator PUBLIC stridewise_test_support)

stridewise_add_tests(cuda_emulated_test
  PREFIX cuda.
  SOURCES
    access_test.cc
    divisor_test.cc
    refusal_test.cc
  LIBRARIES cuda_emulator cuda_test_cases
)

# The library as it is installed, with whichever back end it has.
stridewise_add_tests(cuda_library_test PREFIX cuda. SOURCES library_test.cc LIBRARIES stridewise)

if(STRIDEWISE_CUDA)
  add_executable(cuda_gpu_test stream_test.cc)
  target_link_libraries(cuda_gpu_test PRIVATE stridewise_cuda cuda_test_cases GTest::gtest_main)

  # The back end looks the driver up by name. A folder of its own hides this one from other programs.
  add_library(cuda_mock SHARED mock_driver.cc)
  target_include_directories(cuda_mock PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_include_directories(cuda_mock SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  set_target_properties(cuda_mock PROPERTIES OUTPUT_NAME cuda SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock CXX_VISIBILITY_PRESET default)

  add_executable(cuda_runtime_test runtime_test.cc ${PROJECT_SOURCE_DIR}/src/cuda/runtime.cc)
  target_link_libraries(cuda_runtime_test PRIVATE
    cuda_mock stridewise_internal GTest::gmock GTest::gtest_main)
endif()
