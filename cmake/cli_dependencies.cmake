# What the command needs beyond the library. None of it is needed again when the command runs.

stridewise_find_headers(cli11 HEADER CLI/CLI.hpp FOLDER include
  PACKAGE libcli11-dev REPOSITORY https://github.com/CLIUtils/CLI11.git TAG v2.1.2)

# From version 20 on, Clang rejects the format strings of an fmt before 11.1.
function(stridewise_check_fmt is_suitable folder)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 20)
    file(STRINGS ${folder}/fmt/core.h line REGEX "^#define FMT_VERSION ")
    if(EXISTS ${folder}/fmt/base.h)
      file(STRINGS ${folder}/fmt/base.h line REGEX "^#define FMT_VERSION ")
    endif()
    string(REGEX MATCH "[0-9]+" version "${line}")
    if(version LESS 110100)
      set(${is_suitable} FALSE PARENT_SCOPE)
    endif()
  endif()
endfunction()

stridewise_find_headers(fmt HEADER fmt/format.h FOLDER include VALIDATOR stridewise_check_fmt
  PACKAGE libfmt-dev REPOSITORY https://github.com/fmtlib/fmt.git TAG 12.2.0)
target_compile_definitions(stridewise_fmt INTERFACE FMT_HEADER_ONLY)

# Part of the C library, except where GNU's own libiconv hides that, as in a conda environment.
find_package(Iconv REQUIRED)

include(ExternalProject)

# Makes the target stridewise_<name> from the system's ARCHIVE and HEADER, or else builds a pinned
# release with FLAGS, whose licence is in the files NOTICES. Archives put the code inside the
# command, and so inside a wheel. libjpeg-turbo's build refuses to be part of another, so each is a
# project of its own.
function(stridewise_find_archive name)
  cmake_parse_arguments(PARSE_ARGV 1 argument "" "ARCHIVE;HEADER;PACKAGE;REPOSITORY;TAG" "NOTICES;FLAGS")
  string(TOUPPER STRIDEWISE_${name} variable)
  find_library(${variable}_ARCHIVE ${argument_ARCHIVE})
  find_path(${variable}_INCLUDE ${argument_HEADER})
  set(archive ${${variable}_ARCHIVE})
  set(folder ${${variable}_INCLUDE})

  add_library(stridewise_${name} INTERFACE)
  if(NOT archive OR NOT folder)
    message(STATUS "Fetching ${name} ${argument_TAG}: no ${argument_ARCHIVE} is installed")
    set(prefix ${PROJECT_BINARY_DIR}/archives)
    set(archive ${prefix}/lib/${argument_ARCHIVE})
    set(folder ${prefix}/include)
    ExternalProject_Add(stridewise_fetched_${name}
      GIT_REPOSITORY ${argument_REPOSITORY} GIT_TAG ${argument_TAG} GIT_SHALLOW ON
      UPDATE_DISCONNECTED ON BUILD_BYPRODUCTS ${archive} INSTALL_DIR ${prefix}
      CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON
        -DCMAKE_INSTALL_PREFIX=${prefix} -DCMAKE_INSTALL_LIBDIR:PATH=${prefix}/lib
        -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}
        ${argument_FLAGS})
    add_dependencies(stridewise_${name} stridewise_fetched_${name})

    ExternalProject_Get_Property(stridewise_fetched_${name} SOURCE_DIR)
    list(TRANSFORM argument_NOTICES PREPEND ${SOURCE_DIR}/)
    stridewise_add_notices(${name} ${argument_NOTICES})
  else()
    stridewise_find_notices(${name} ${folder} ${argument_PACKAGE})
  endif()
  target_include_directories(stridewise_${name} SYSTEM INTERFACE ${folder})
  target_link_libraries(stridewise_${name} INTERFACE ${archive})
endfunction()

stridewise_find_archive(jpeg ARCHIVE libjpeg.a HEADER jpeglib.h PACKAGE libjpeg*turbo*-dev
  REPOSITORY https://github.com/libjpeg-turbo/libjpeg-turbo.git TAG 3.1.2
  NOTICES LICENSE.md README.ijg FLAGS -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF)
stridewise_find_archive(zlib ARCHIVE libz.a HEADER zlib.h PACKAGE zlib1g-dev
  REPOSITORY https://github.com/madler/zlib.git TAG v1.3.1 NOTICES LICENSE)
stridewise_find_archive(png ARCHIVE libpng16.a HEADER png.h PACKAGE libpng-dev
  REPOSITORY https://github.com/pnggroup/libpng.git TAG v1.6.50
  NOTICES LICENSE FLAGS -DPNG_SHARED=OFF -DPNG_TESTS=OFF)

target_link_libraries(stridewise_png INTERFACE stridewise_zlib)
if(TARGET stridewise_fetched_png AND TARGET stridewise_fetched_zlib)
  add_dependencies(stridewise_fetched_png stridewise_fetched_zlib)
endif()
