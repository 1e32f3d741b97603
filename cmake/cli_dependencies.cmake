# What the command needs beyond the library. All of it is headers, so nothing more is linked.

include(FetchContent)

# Makes the target stridewise_<name> from the system's copy of HEADER, or else from the FOLDER
# that holds it in a pinned checkout.
function(stridewise_find_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 argument "" "HEADER;REPOSITORY;TAG;FOLDER" "")
  string(TOUPPER STRIDEWISE_${name}_INCLUDE folder)

  find_path(${folder} ${argument_HEADER} PATH_SUFFIXES ${name})
  if(NOT ${folder})
    message(STATUS "Fetching ${name} ${argument_TAG}, since ${argument_HEADER} is not installed")

    # A SOURCE_SUBDIR that does not exist keeps the dependency's own build out of ours.
    FetchContent_Declare(stridewise_${name}
      GIT_REPOSITORY ${argument_REPOSITORY} GIT_TAG ${argument_TAG} SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(stridewise_${name})
    set(${folder} ${stridewise_${name}_SOURCE_DIR}/${argument_FOLDER})
  endif()

  add_library(stridewise_${name} INTERFACE)
  target_include_directories(stridewise_${name} SYSTEM INTERFACE ${${folder}})
endfunction()

stridewise_find_headers(cli11 HEADER CLI/CLI.hpp FOLDER include
  REPOSITORY https://github.com/CLIUtils/CLI11.git TAG v2.1.2)

stridewise_find_headers(fmt HEADER fmt/format.h FOLDER include
  REPOSITORY https://github.com/fmtlib/fmt.git TAG 10.2.1)
target_compile_definitions(stridewise_fmt INTERFACE FMT_HEADER_ONLY)

# stb makes no releases. This commit has stb_image 2.30.
stridewise_find_headers(stb HEADER stb_image.h FOLDER .
  REPOSITORY https://github.com/nothings/stb.git TAG f75e8d1cad7d90d72ef7a4661f1b994ef78b4e31)
