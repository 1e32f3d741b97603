# What STRIDEWISE_CUDA needs: nvcc, and the runtime that comes with it.

# Machine code for Ampere and Hopper, and PTX that the driver compiles for anything later.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()

set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

# The library names the runtime itself, so that a project that links it need not enable CUDA.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)

enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
stridewise_find_notices(cuda ${CUDAToolkit_BIN_DIR}/.. nvidia-cuda-dev)
