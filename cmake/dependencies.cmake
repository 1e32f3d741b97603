find_package(Threads REQUIRED)

find_path(STRIDEWISE_HIGHWAY_INCLUDE hwy/highway.h REQUIRED)
add_library(stridewise_highway INTERFACE)
target_include_directories(stridewise_highway SYSTEM INTERFACE ${STRIDEWISE_HIGHWAY_INCLUDE})

if(STRIDEWISE_TESTS)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
endif()
