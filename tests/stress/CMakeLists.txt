add_library(stress_workload STATIC workload.cc)
target_link_libraries(stress_workload PUBLIC stridewise_test_support)
target_compile_options(stress_workload PRIVATE -O0)

stridewise_add_tests(stress_test SOURCES stress_test.cc LIBRARIES stress_workload)

# This one replaces the allocator, so it has an executable to itself.
stridewise_add_tests(allocation_failure_test
  SOURCES allocation_failure_test.cc
  LIBRARIES stress_workload
)
target_link_options(allocation_failure_test PRIVATE LINKER:--wrap=aligned_alloc,--wrap=mmap)
