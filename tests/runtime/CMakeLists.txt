stridewise_add_tests(runtime_tests
  SOURCES
    borrowed_pool_test.cc
    environment_test.cc
    memory_test.cc
    parallel_test.cc
    worker_scratch_test.cc
  LIBRARIES stridewise_internal
)
