# Gathers the licences of the libraries whose code ends up in what we install. They come from the
# copies that this build uses, so the repository holds none.

# Each file is recorded as "library/path", for install.cmake.
function(stridewise_add_notices library)
  list(TRANSFORM ARGN PREPEND ${library}/)
  set_property(GLOBAL APPEND PROPERTY STRIDEWISE_NOTICES ${ARGN})
endfunction()

# Finds those of a library whose headers are in `folder`: where Debian keeps those of `package`,
# where other distributions would, or else in the library's checkout.
function(stridewise_find_notices library folder package)
  string(TOUPPER STRIDEWISE_${library}_NOTICES given)
  set(${given} "" CACHE STRING "The licence files of ${library}, if they are not found")

  set(files ${${given}})
  if(NOT files)
    cmake_path(SET root NORMALIZE ${folder}/)
    string(REGEX REPLACE "/include/([^/]+/)?$" "" root ${root})
    file(GLOB files LIST_DIRECTORIES false
      ${root}/share/doc/${package}/copyright ${root}/share/licenses/*${library}*/*)
  endif()
  if(NOT files)
    file(GLOB files LIST_DIRECTORIES false ${root}/LICENSE* ${root}/EULA*)
  endif()
  if(NOT files)
    set_property(GLOBAL APPEND PROPERTY STRIDEWISE_MISSING_NOTICES ${given})
    return()
  endif()

  # Debian's files refer to the longer licences instead of quoting them.
  foreach(file IN LISTS files)
    file(REAL_PATH ${file} file)
    file(READ ${file} text)
    string(REGEX MATCH "/usr/share/common-licenses/Apache-2.0" referred "${text}")
    stridewise_add_notices(${library} ${file} ${referred})
  endforeach()
endfunction()

# nanobind's wheel has its own licence, and that of the hash map inside it only atop a header.
function(stridewise_find_nanobind_notices)
  cmake_path(SET package NORMALIZE ${nanobind_DIR}/../)
  file(GLOB files ${package}../nanobind-*.dist-info/licenses/*)
  if(files)
    stridewise_add_notices(nanobind ${files})
  else()
    stridewise_find_notices(nanobind ${package} nanobind-dev)
  endif()

  set(header ${package}ext/robin_map/include/tsl/robin_map.h)
  if(EXISTS ${header})
    file(READ ${header} text)
    string(FIND "${text}" "#ifndef" end)
    string(SUBSTRING "${text}" 0 ${end} licence)
    file(WRITE ${PROJECT_BINARY_DIR}/robin_map/LICENSE "${licence}")
    stridewise_add_notices(robin_map ${PROJECT_BINARY_DIR}/robin_map/LICENSE)
  endif()
endfunction()

# Puts them in a folder for each library, under each of the destinations.
function(stridewise_install_notices)
  get_property(missing GLOBAL PROPERTY STRIDEWISE_MISSING_NOTICES)
  if(missing)
    set(severity WARNING)
    if(STRIDEWISE_REQUIRE_NOTICES)
      set(severity FATAL_ERROR)
    endif()
    list(JOIN missing ", " variables)
    message(${severity} "Some libraries' licences were not found. Name their files in ${variables}.")
  endif()

  get_property(notices GLOBAL PROPERTY STRIDEWISE_NOTICES)
  foreach(notice IN LISTS notices)
    string(REGEX MATCH "^([^/]+)/(.*)" _ "${notice}")
    foreach(destination IN LISTS ARGN)
      install(FILES ${CMAKE_MATCH_2} DESTINATION ${destination}/${CMAKE_MATCH_1})
    endforeach()
  endforeach()
endfunction()
