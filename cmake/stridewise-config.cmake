# Read by find_package(stridewise). It defines the target stridewise::stridewise.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

include(${CMAKE_CURRENT_LIST_DIR}/stridewise-targets.cmake)
