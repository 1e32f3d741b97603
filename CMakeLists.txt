cmake_minimum_required(VERSION 3.25)
project(stridewise VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Strided tensors, padding and convolution on SIMD kernels")

option(BUILD_SHARED_LIBS "Build Stridewise as a shared library" ${PROJECT_IS_TOP_LEVEL})
option(STRIDEWISE_ASCEND "Build the libraries that stand in for Ascend's" ${PROJECT_IS_TOP_LEVEL})
option(STRIDEWISE_CLI "Build the stridewise command" ${PROJECT_IS_TOP_LEVEL})
option(STRIDEWISE_CUDA "Pad and copy on NVIDIA GPUs" OFF)
option(STRIDEWISE_PYTHON "Build the Python extension" OFF)
option(STRIDEWISE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(STRIDEWISE_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(STRIDEWISE_BENCHMARKS "Offer the target stridewise_benchmarks" OFF)
option(STRIDEWISE_INSTALL "Give cmake --install something to install" ${PROJECT_IS_TOP_LEVEL})
option(STRIDEWISE_REQUIRE_NOTICES "Fail if the licence of a library inside is not found" OFF)
option(STRIDEWISE_WERROR "Treat warnings as errors" OFF)

include(cmake/compiler.cmake)
include(cmake/notices.cmake)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

if(STRIDEWISE_CUDA)
  include(cmake/cuda.cmake)
endif()

if(STRIDEWISE_CLI)
  include(cmake/cli_dependencies.cmake)
endif()

add_subdirectory(src)

if(STRIDEWISE_ASCEND)
  add_subdirectory(src/ascend)
endif()

if(STRIDEWISE_CLI)
  add_subdirectory(cli)
endif()

if(STRIDEWISE_PYTHON)
  add_subdirectory(python)
endif()

if(STRIDEWISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(STRIDEWISE_EXAMPLES)
  add_subdirectory(examples)
endif()

if(STRIDEWISE_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(STRIDEWISE_INSTALL)
  include(cmake/install.cmake)
endif()
