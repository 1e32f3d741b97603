# What `cmake --install` and `pip install` put where.
#
# A wheel's install prefix is the package's own folder. It gets the same bin, include and lib as any
# other prefix, with the extension beside them, so the two programs share one copy of the library.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/stridewise)

# Installs a target that finds the library by a relative path, so that the prefix can be moved.
function(stridewise_install_beside_library target destination)
  set(from ${destination})
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${from} OUTPUT_VARIABLE path)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${path})
  install(TARGETS ${target} DESTINATION ${destination})
endfunction()

install(TARGETS stridewise EXPORT stridewise INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/stridewise TYPE INCLUDE)

# A program must find a shared library when it starts, and link what a static one leaves out.
set(links_cuda_runtime 0)
if(BUILD_SHARED_LIBS)
  set(link_flags [[-Wl,-rpath,${libdir}]])
elseif(STRIDEWISE_CUDA)
  set(links_cuda_runtime 1)
  set(link_flags "-L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -ldl -lrt -pthread")
else()
  set(link_flags "-ldl -pthread")
endif()

install(EXPORT stridewise NAMESPACE stridewise:: FILE stridewise-targets.cmake
  DESTINATION ${config_folder})
write_basic_package_version_file(stridewise-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/stridewise-config.cmake.in stridewise-config.cmake @ONLY)
install(FILES
  ${PROJECT_BINARY_DIR}/stridewise-config.cmake ${PROJECT_BINARY_DIR}/stridewise-config-version.cmake
  DESTINATION ${config_folder})

file(RELATIVE_PATH headers_from_library
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/stridewise.pc.in stridewise.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/stridewise.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET stridewise_cli)
  stridewise_install_beside_library(stridewise_cli ${CMAKE_INSTALL_BINDIR})
endif()

set(documents ${CMAKE_INSTALL_DATADIR}/doc/stridewise)
install(FILES NOTICE DESTINATION ${documents})

if(SKBUILD AND STRIDEWISE_PYTHON)
  stridewise_install_beside_library(stridewise_python .)
  stridewise_find_nanobind_notices()
endif()

# Python's tools look in a wheel's metadata.
if(SKBUILD_STATE STREQUAL wheel)
  stridewise_install_notices(${documents}/licenses ${SKBUILD_METADATA_DIR}/licenses)
else()
  stridewise_install_notices(${documents}/licenses)
endif()
