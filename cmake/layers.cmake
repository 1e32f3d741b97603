# The library is a stack of layers, each a folder of src and a target of objects.

add_library(stridewise_headers INTERFACE)
target_include_directories(stridewise_headers INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

# Compiles each folder of a target as one unit with its subfolders, since most of a file's time goes
# on the headers that it shares with its neighbours. Private names must therefore differ within a
# unit. CMAKE_UNITY_BUILD=OFF compiles every file alone.
function(stridewise_compile_by_folder target)
  if(DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH path)
    string(REGEX REPLACE "/.*" "" folder "${path}")
    if(DEFINED stridewise_unit_of_${folder})
      set(folder ${stridewise_unit_of_${folder}})
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP in_${folder})
  endforeach()
endfunction()

# Lets small folders share a unit, in the targets that follow.
function(stridewise_compile_together first)
  foreach(folder IN LISTS ARGN)
    set(stridewise_unit_of_${folder} ${first} PARENT_SCOPE)
  endforeach()
endfunction()

function(stridewise_add_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PRIVATE stridewise_headers Threads::Threads)
  stridewise_compile_by_folder(${target})
endfunction()

# Sets a release's optimisation for the targets that follow, in this folder and below it.
function(stridewise_optimize)
  add_compile_options("$<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:${ARGN}>")
endfunction()

# Makes stridewise_layer_<name> from the current folder. Its build fails if a file there includes a
# header of any layer but those that it USES, and those that they use in turn.
function(stridewise_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 argument "" "" "USES;SOURCES")
  set(target stridewise_layer_${name})
  if(argument_SOURCES)
    stridewise_add_objects(${target} ${argument_SOURCES})
  else()
    add_custom_target(${target})
  endif()

  set(visible ${name})
  foreach(lower IN LISTS argument_USES)
    get_target_property(below stridewise_layer_${lower} STRIDEWISE_VISIBLE_LAYERS)
    list(APPEND visible ${below})
  endforeach()
  set_target_properties(${target} PROPERTIES STRIDEWISE_VISIBLE_LAYERS "${visible}")

  list(JOIN visible "|" pattern)
  add_custom_target(${target}_order VERBATIM COMMAND ${CMAKE_COMMAND}
    -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} "-DLAYERS=(${pattern})"
    -P ${PROJECT_SOURCE_DIR}/cmake/check_layer.cmake)
  add_dependencies(${target} ${target}_order)
endfunction()
