# libascendcl. The other libraries reach it through boundary.h, checking.h, launch.h, model.h and
# product.h. The C functions are in api/.

stridewise_add_ascend_library(ascendcl
  SOURCES
    allocation.cc
    api/callbacks.cc
    api/capture.cc
    api/copies.cc
    api/datasets.cc
    api/devices.cc
    api/events.cc
    api/library.cc
    api/memory.cc
    api/models.cc
    api/streams.cc
    api/types.cc
    api/virtual_memory.cc
    boundary.cc
    capacity.cc
    checking.cc
    context.cc
    entry.cc
    heap.cc
    host_faults.cc
    launch.cc
    lock.cc
    operand.cc
    pages.cc
    product.cc
    settings.cc
    stream.cc
    timeline.cc
    uses.cc
  LIBRARIES
    stridewise_layer_core stridewise_layer_cuda stridewise_cuda_absent stridewise_layer_runtime
    Threads::Threads ${CMAKE_DL_LIBS}
)
