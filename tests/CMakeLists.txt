# Most folders of tests mirror a folder of the source.

include(GoogleTest)

add_custom_target(stridewise_tests)

function(stridewise_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 argument "" "PREFIX" "SOURCES;LIBRARIES")
  add_executable(${name} ${argument_SOURCES})
  add_dependencies(stridewise_tests ${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${argument_LIBRARIES} GTest::gmock GTest::gtest_main)

  # Tests compile much faster unoptimised, and the library does the heavy work. As one unit, they
  # also share GoogleTest's templates.
  target_compile_options(${name} PRIVATE -O0)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST TEST_PREFIX "${argument_PREFIX}")
endfunction()

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(runtime)
add_subdirectory(ops)
add_subdirectory(cuda)
add_subdirectory(graph)
add_subdirectory(stress)
add_subdirectory(fuzz)

if(STRIDEWISE_ASCEND)
  add_subdirectory(ascend)
endif()

if(STRIDEWISE_CLI)
  add_subdirectory(formats)
endif()
