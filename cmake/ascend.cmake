# Lays out the folders of Ascend's toolkit, alike in the build folder and under the install prefix.
# A wheel cannot hold symbolic links, so none is installed.

# In lower case, so that a prefix of /usr/local leaves a real /usr/local/Ascend alone.
set(ascend_root ascend)
set(ascend_toolkit ${ascend_root}/ascend-toolkit/latest)

# Puts a file at `path`, which is relative to the build folder and to the prefix.
function(stridewise_ascend_file source path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${source} ${PROJECT_BINARY_DIR}/${path} SYMBOLIC)
  if(STRIDEWISE_INSTALL)
    install(FILES ${source} DESTINATION ${folder} RENAME ${name} COMPONENT ascend)
  endif()
endfunction()

# Offers the headers under `folder` in each of the toolkit's folders that follow it, or else in
# every place where clients of acl look. A client may see several copies, so the headers need
# include guards rather than #pragma once.
function(stridewise_ascend_headers folder)
  set(places ${ARGN})
  if(NOT places)
    set(places include acllib/include fwkacllib/include runtime/include)
  endif()

  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.h)
  foreach(header IN LISTS headers)
    foreach(place IN LISTS places)
      stridewise_ascend_file(${folder}/${header} ${ascend_toolkit}/${place}/${header})
    endforeach()
  endforeach()
endfunction()

# Lets clients link lib64's lib<name>.so from another of the toolkit's folders. The stub is a linker
# script, because a process could load a copy as a second runtime.
function(stridewise_ascend_link_stub name folder)
  file(RELATIVE_PATH library /${folder} /lib64/lib${name}.so)
  set(stub ${CMAKE_CURRENT_BINARY_DIR}/stubs/${folder}/lib${name}.so)
  file(CONFIGURE OUTPUT ${stub} CONTENT "INPUT(${library})\n")
  stridewise_ascend_file(${stub} ${ascend_toolkit}/${folder}/lib${name}.so)
endfunction()

# Makes lib<name>.so, whose target is <name>, in the toolkit's lib64 or else in FOLDER.
#
# It exports what is marked as visible and also matches acl*, Acl*, stridewise_*,
# stridewise::ascend::* or one of the C++ patterns in EXPORTS. Those of its LIBRARIES that are made
# here stay among its dependencies even if it calls nothing in them, so that dlsym finds their functions through it.
function(stridewise_add_ascend_library name)
  cmake_parse_arguments(PARSE_ARGV 1 argument "" "FOLDER" "SOURCES;LIBRARIES;EXPORTS")
  set(folder ${ascend_toolkit}/lib64)
  if(argument_FOLDER)
    set(folder ${argument_FOLDER})
  endif()

  add_library(${name} SHARED ${argument_SOURCES})
  stridewise_compile_by_folder(${name})
  target_link_libraries(${name} PRIVATE ${argument_LIBRARIES})
  target_include_directories(${name} PUBLIC
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/ascend/include)
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    BUILD_RPATH_USE_ORIGIN ON
    INSTALL_RPATH $ORIGIN)

  set(patterns stridewise::ascend::* ${argument_EXPORTS})
  list(JOIN patterns "; " patterns)
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.exports)
  file(CONFIGURE OUTPUT ${exports}
    CONTENT "{ global: acl*; Acl*; stridewise_*; extern \"C++\" { ${patterns}; }; local: *; };\n")
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})

  # Never unloaded, since the streams' threads may be running its code.
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${exports} LINKER:--no-as-needed LINKER:-z,nodelete)

  if(STRIDEWISE_INSTALL)
    install(TARGETS ${name} LIBRARY DESTINATION ${folder} COMPONENT ascend)
  endif()

  if(NOT argument_FOLDER)
    foreach(place acllib/lib64 fwkacllib/lib64 runtime/lib64/stub)
      stridewise_ascend_link_stub(${name} ${place})
    endforeach()
  endif()
endfunction()
