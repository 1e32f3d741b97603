stridewise_add_tests(runtime_tests
  SOURCES
    borrowed_pool_test.cc
    environment_test.cc
    memory_test.cc
    parallel_test.cc
    recent_cache_test.cc
    worker_scratch_test.cc
  LIBRARIES stridewise_internal
)

# Exporting no symbol of the archive's leaves the loader no reason of its own to keep the plug-in.
add_library(plugin MODULE plugin.cc)
target_link_libraries(plugin PRIVATE stridewise_internal)
target_link_options(plugin PRIVATE LINKER:--exclude-libs,ALL)

stridewise_add_tests(plugin_test SOURCES plugin_test.cc LIBRARIES ${CMAKE_DL_LIBS})
target_compile_definitions(plugin_test PRIVATE STRIDEWISE_PLUGIN="$<TARGET_FILE:plugin>")
add_dependencies(plugin_test plugin)
