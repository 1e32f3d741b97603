# libgraph: all of GE's graph mode, on libopapi's engine. It holds only the core and the rules for
# shapes, so that calling the engine other than through ../engine does not link.

stridewise_add_ascend_library(graph
  SOURCES
    ../../ops/shape/rules.cc
    attributes.cc
    boundary.cc
    dump.cc
    executable.cc
    factory.cc
    graph.cc
    inference.cc
    lowering/arithmetic.cc
    lowering/movement.cc
    lowering/operation.cc
    lowering/padding.cc
    lowering/state.cc
    lowering/tensors.cc
    lowering/translation.cc
    lowering/windows.cc
    node.cc
    offline_build.cc
    offline_format.cc
    offline_load.cc
    operator.cc
    outline.cc
    session.cc
    settings.cc
    values.cc
  LIBRARIES
    opapi ascendcl
    stridewise_layer_core stridewise_layer_cuda stridewise_cuda_absent stridewise_layer_runtime
    Threads::Threads ${CMAKE_DL_LIBS}
  EXPORTS ge::* stridewise::graph_mode::*
)

target_include_directories(graph PUBLIC include op_proto)

# These files only translate, so they are built to be small.
target_compile_options(graph PRIVATE $<$<CONFIG:Release>:-Os>)

# The other names that clients link, each of which only leads to libgraph.
set(aliases fmk_parser ge_compiler ge_runner graph_base opsproto)
foreach(name IN LISTS aliases)
  stridewise_add_ascend_library(${name} SOURCES ../empty.cc LIBRARIES graph)
endforeach()

foreach(name graph ascendcl ${aliases})
  stridewise_ascend_link_stub(${name} compiler/lib64)
  stridewise_ascend_link_stub(${name} compiler/lib64/stub)
endforeach()

# Where OpenCV's build looks.
stridewise_ascend_link_stub(opsproto opp/op_proto/built-in)

stridewise_ascend_headers(${CMAKE_CURRENT_SOURCE_DIR}/include include compiler/include)
stridewise_ascend_headers(${CMAKE_CURRENT_SOURCE_DIR}/op_proto
  opp/built-in/op_proto/inc opp/op_proto/built-in/inc)
