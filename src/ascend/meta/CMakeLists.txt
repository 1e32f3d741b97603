# libnnopbase: descriptors and executors. Of the engine it takes only the arithmetic on shapes.

stridewise_add_ascend_library(nnopbase
  SOURCES
    descriptors.cc
    executor.cc
  LIBRARIES ascendcl stridewise_internal
)
