# libascendcl. The other libraries reach it through boundary.h, checking.h, launch.h and product.h.

stridewise_add_ascend_library(ascendcl
  SOURCES
    ../../core/dtype.cc
    ../../core/float_formats.cc
    ../../runtime/environment.cc
    boundary.cc
  LIBRARIES Threads::Threads
)
