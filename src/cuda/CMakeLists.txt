stridewise_add_layer(cuda USES core SOURCES stream.cc)

# The back ends. Each is a target of its own, so that changing STRIDEWISE_CUDA only links anew.

stridewise_add_objects(stridewise_cuda_absent absent.cc)

if(STRIDEWISE_CUDA)
  add_library(stridewise_cuda OBJECT pad_kernel.cu runtime.cc)
  target_link_libraries(stridewise_cuda PRIVATE stridewise_headers PUBLIC CUDA::cudart_static)

  # With STRIDEWISE_WERROR, a kernel that spills registers or needs a stack does not build.
  set(warnings -Xcompiler=-Wall,-Wextra -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
    $<$<BOOL:${STRIDEWISE_WERROR}>:--Werror=all-warnings>)
  target_compile_options(stridewise_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${warnings}>")
endif()
