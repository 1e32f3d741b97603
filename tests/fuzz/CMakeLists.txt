# Each target is a libFuzzer entry point. `make fuzz` links them with libFuzzer, and every other
# build with replay.cc, which runs the files in inputs/ as a test.

function(stridewise_add_fuzzer name inputs)
  set(target fuzz_${name})
  add_executable(${target} ${name}.cc)
  target_link_libraries(${target} PRIVATE ${ARGN})

  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=fuzzer-no-link")
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${target} PRIVATE fuzz_replay)
    target_compile_options(${target} PRIVATE -O0)
    add_test(NAME Fuzz.${name} COMMAND ${target} ${CMAKE_CURRENT_SOURCE_DIR}/inputs/${inputs})
    add_dependencies(stridewise_tests ${target})
  endif()
  add_dependencies(stridewise_fuzzers ${target})
endfunction()

add_custom_target(stridewise_fuzzers)
add_library(fuzz_replay OBJECT replay.cc)

stridewise_add_fuzzer(onnx onnx stridewise_internal)
stridewise_add_fuzzer(model onnx stridewise_internal)
target_link_options(fuzz_model PRIVATE LINKER:--wrap=mmap)

if(STRIDEWISE_CLI)
  stridewise_add_fuzzer(npy npy stridewise_formats)
endif()

if(STRIDEWISE_ASCEND)
  set(header ${PROJECT_SOURCE_DIR}/src/ascend/include/aclnnop/aclnn_operators.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nACLNN_OPERATOR\\([A-Za-z0-9]+" operators "${text}")
  list(JOIN operators ")," operators)
  file(CONFIGURE OUTPUT aclnn_operators.inc CONTENT "${operators})\n")

  stridewise_add_fuzzer(aclnn aclnn opapi nnopbase ascendcl)
  target_include_directories(fuzz_aclnn PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endif()
