# Each dependency is the system's package if there is one, and otherwise a pinned release.

include(FetchContent)

# Makes the target stridewise_<name> from the system's copy of HEADER, or else from the FOLDER
# that holds it in a pinned checkout. VALIDATOR names a function that may turn a copy down.
# PACKAGE is Debian's name for it.
function(stridewise_find_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 argument "" "HEADER;PACKAGE;REPOSITORY;TAG;FOLDER" "")
  string(TOUPPER STRIDEWISE_${name}_INCLUDE folder)

  find_path(${folder} ${argument_HEADER} PATH_SUFFIXES ${name} ${argument_UNPARSED_ARGUMENTS})
  if(NOT ${folder})
    message(STATUS "Fetching ${name} ${argument_TAG}: no suitable ${argument_HEADER} is installed")

    # A SOURCE_SUBDIR that does not exist keeps the dependency's own build out of ours.
    FetchContent_Declare(stridewise_${name}
      GIT_REPOSITORY ${argument_REPOSITORY} GIT_TAG ${argument_TAG} SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(stridewise_${name})
    set(${folder} ${stridewise_${name}_SOURCE_DIR}/${argument_FOLDER})
  endif()

  add_library(stridewise_${name} INTERFACE)
  target_include_directories(stridewise_${name} SYSTEM INTERFACE ${${folder}})
  stridewise_find_notices(${name} ${${folder}} ${argument_PACKAGE})
endfunction()

# For dependencies that have code to build. Our warnings and hidden symbols are not for them.
function(stridewise_make_available)
  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -w")
  FetchContent_MakeAvailable(${ARGN})
endfunction()

# Turns down a Highway older than 1.0.3. Later ones moved the version from highway.h to base.h.
function(stridewise_check_highway is_suitable folder)
  set(version "")
  foreach(header highway.h base.h)
    file(STRINGS ${folder}/hwy/${header} lines REGEX "^#define HWY_(MAJOR|MINOR|PATCH) ")
    string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
    list(APPEND version ${numbers})
  endforeach()

  list(JOIN version . version)
  if(version VERSION_LESS 1.0.3)
    set(${is_suitable} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_package(Threads REQUIRED)

stridewise_find_headers(highway HEADER hwy/highway.h FOLDER . VALIDATOR stridewise_check_highway
  PACKAGE libhwy-dev REPOSITORY https://github.com/google/highway.git TAG 1.0.3)

stridewise_find_headers(protozero HEADER protozero/pbf_reader.hpp FOLDER include
  PACKAGE libprotozero-dev REPOSITORY https://github.com/mapbox/protozero.git TAG v1.7.1)

if(STRIDEWISE_PYTHON)
  # pip's build asks for the stable ABI where the interpreter has one that nanobind can use.
  find_package(Python 3.10 REQUIRED
    COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)

  # nanobind is a build requirement of the Python package, so pip has put it beside NumPy.
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
endif()

if(STRIDEWISE_TESTS)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(GTest SYSTEM
    GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.14.0
    FIND_PACKAGE_ARGS CONFIG)
  stridewise_make_available(GTest)
endif()

if(STRIDEWISE_BENCHMARKS)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  set(BENCHMARK_ENABLE_TESTING OFF)
  FetchContent_Declare(benchmark SYSTEM
    GIT_REPOSITORY https://github.com/google/benchmark.git GIT_TAG v1.7.1
    FIND_PACKAGE_ARGS CONFIG)
  stridewise_make_available(benchmark)
endif()
