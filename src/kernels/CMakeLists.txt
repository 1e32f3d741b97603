# Each kernel is written once and compiled once per instruction set. That takes only Highway's
# headers, and src/runtime/isa.cc chooses among the results at run time.

stridewise_add_layer(kernels USES runtime)

stridewise_compile_together(gemm amx copy map reduce resample select signal)
stridewise_compile_together(winograd depthwise gradient)

set(kernel_sources
  amx/amx.cc
  copy/copy.cc
  copy/packed.cc
  depthwise/integer_stencil.cc
  depthwise/sliding.cc
  depthwise/spread.cc
  depthwise/stencil.cc
  gemm/codes.cc
  gemm/float.cc
  gemm/float64.cc
  gemm/integer.cc
  gemm/vector_product.cc
  gradient/gradient.cc
  gradient/training.cc
  map/activation.cc
  map/cast.cc
  map/convert.cc
  map/derivative.cc
  map/doubles.cc
  map/logarithm.cc
  map/map.cc
  map/quantized.cc
  map/rotary.cc
  map/trigonometry.cc
  reduce/hash.cc
  reduce/reduce.cc
  reduce/softmax.cc
  resample/resample.cc
  resample/sample.cc
  select/compare.cc
  select/select.cc
  signal/fourier.cc
  signal/overlap.cc
  signal/random.cc
  winograd/float.cc
  winograd/integer.cc
  winograd/magnitudes.cc
  winograd/rounded.cc
)

# Checking every pointer in an unrolled tile takes minutes to compile. AddressSanitizer and the
# tests' guard pages watch the same accesses.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address,undefined")
  add_compile_options(-g0 -fno-sanitize-address-use-after-scope
    -fno-sanitize=alignment,bounds,null,object-size,pointer-overflow,vptr)
endif()

# Counting a kernel's branches would only slow a fuzzer down.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=fuzzer-no-link")
  add_compile_options(-fno-sanitize=fuzzer-no-link)
endif()

# Without these GCC copies many of a tile's sums to other registers and back at every step, which
# costs up to a fifth of the speed. They make the floating-point tiles spill.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(gemm/integer.cc PROPERTIES
    COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

# A conversion that might trap would keep its loop from being vectorised.
set_source_files_properties(map/cast.cc PROPERTIES
  COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")

# No kernel throws, and they compile sooner without the means. Clang refuses the public headers so.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-exceptions>)

function(stridewise_add_kernels isa)
  set(target stridewise_kernels_${isa})
  stridewise_add_objects(${target} ${kernel_sources})
  add_dependencies(${target} stridewise_layer_kernels)
  target_link_libraries(${target} PRIVATE stridewise_highway)
  target_compile_definitions(${target} PRIVATE
    STRIDEWISE_ISA=${isa} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)

  # A sanitizer would turn on Highway's assertions, which need its library.
  target_compile_definitions(${target} PRIVATE HWY_IS_DEBUG_BUILD=0)

  # Always optimised: were a shared inline function left out of line, the linker could pick the
  # copy that needs AVX-512 for everyone. Products fuse only where the source says so.
  target_compile_options(${target} PRIVATE -O2 -ffp-contract=off ${ARGN})
  set(kernel_objects ${kernel_objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2)
  stridewise_add_kernels(sse4 -msse4.2)
  stridewise_add_kernels(avx2 ${avx2_flags} -mtune=haswell)
  stridewise_add_kernels(avx512 ${avx2_flags}
    -mavx512f -mavx512vl -mavx512dq -mavx512bw -mavx512cd -mtune=skylake-avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway 1.0.3 marks its functions as needing this under GCC. No kernel uses its instructions.
  stridewise_add_kernels(neon -march=armv8-a+crypto)
else()
  message(FATAL_ERROR "Stridewise supports x86-64 and AArch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()

set(kernel_objects ${kernel_objects} PARENT_SCOPE)
