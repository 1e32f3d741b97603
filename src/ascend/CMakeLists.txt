# Ascend's interfaces, as the shared libraries that their clients link.

include(${PROJECT_SOURCE_DIR}/cmake/ascend.cmake)

stridewise_ascend_headers(${CMAKE_CURRENT_SOURCE_DIR}/include)

# Copied rather than linked, because it finds the other files from its own real path.
configure_file(set_env.sh ${PROJECT_BINARY_DIR}/${ascend_root}/ascend-toolkit/set_env.sh COPYONLY)
if(STRIDEWISE_INSTALL)
  install(FILES set_env.sh DESTINATION ${ascend_root}/ascend-toolkit COMPONENT ascend)
endif()

# Clients link these and call nothing in them.
foreach(name acl_op_compiler hccl runtime)
  stridewise_add_ascend_library(${name} SOURCES empty.cc)
endforeach()
stridewise_add_ascend_library(ascend_hal SOURCES empty.cc FOLDER ${ascend_root}/driver/lib64/driver)

add_subdirectory(runtime)
add_subdirectory(meta)
add_subdirectory(operators)
add_subdirectory(ge)

add_executable(npu-smi npu_smi.cc)
target_link_libraries(npu-smi PRIVATE ascendcl)
set_target_properties(npu-smi PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ascend_toolkit}/bin
  BUILD_RPATH_USE_ORIGIN ON
  INSTALL_RPATH $ORIGIN/../lib64)
if(STRIDEWISE_INSTALL)
  install(TARGETS npu-smi RUNTIME DESTINATION ${ascend_toolkit}/bin COMPONENT ascend)
endif()
