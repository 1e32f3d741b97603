stridewise_add_layer(runtime
  USES cuda
  SOURCES
    affinity.cc
    borrowed_pool.cc
    dot_products.cc
    environment.cc
    fork_safe_mutex.cc
    isa.cc
    machine.cc
    memory.cc
    parallel.cc
    tensor.cc
    thread_pool.cc
    version.cc
)
target_compile_definitions(stridewise_layer_runtime PRIVATE STRIDEWISE_VERSION="${PROJECT_VERSION}")
