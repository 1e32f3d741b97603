add_executable(stridewise_benchmarks
  kernels/activation.cc
  kernels/conv.cc
  kernels/limits.cc
  kernels/main.cc
  kernels/pad.cc
  kernels/parallel.cc
  kernels/workloads.cc
)
target_link_libraries(stridewise_benchmarks PRIVATE stridewise_internal benchmark::benchmark)
target_compile_definitions(stridewise_benchmarks PRIVATE
  STRIDEWISE_WORKLOADS="${CMAKE_CURRENT_SOURCE_DIR}/workloads")

# The peak of arithmetic is that of fused multiplications and additions.
target_compile_options(stridewise_benchmarks PRIVATE -O2 -ffp-contract=fast)

# Only `make bench` needs the program, so a plain build passes over it.
set_target_properties(stridewise_benchmarks PROPERTIES
  EXCLUDE_FROM_ALL ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(stridewise_fit_machine EXCLUDE_FROM_ALL fit_machine.cc)
target_link_libraries(stridewise_fit_machine PRIVATE stridewise_internal)
set_target_properties(stridewise_fit_machine PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(stridewise_benchmarks stridewise_fit_machine)

# A program of its own, since the Ascend libraries are optional.
if(STRIDEWISE_ASCEND)
  add_executable(aclnn_benchmarks EXCLUDE_FROM_ALL kernels/aclnn.cc)
  target_link_libraries(aclnn_benchmarks PRIVATE
    stridewise_internal opapi nnopbase ascendcl benchmark::benchmark)
  set_target_properties(aclnn_benchmarks PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(stridewise_benchmarks aclnn_benchmarks)
endif()
