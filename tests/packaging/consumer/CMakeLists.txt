# A project that uses Stridewise: from its source if STRIDEWISE_SOURCE says where, or else installed.

cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(STRIDEWISE_SOURCE)
  add_subdirectory(${STRIDEWISE_SOURCE} stridewise)
else()
  find_package(stridewise 0.1 REQUIRED)
endif()

add_executable(consumer ../../../examples/quick_start.cc)
target_link_libraries(consumer PRIVATE stridewise::stridewise)
