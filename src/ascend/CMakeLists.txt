# Ascend's interfaces, as the shared libraries that their clients link.

include(${PROJECT_SOURCE_DIR}/cmake/ascend.cmake)

stridewise_ascend_headers(${CMAKE_CURRENT_SOURCE_DIR}/include)

add_subdirectory(runtime)
