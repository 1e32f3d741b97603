# The runtime reads its environment once, so each mode has an executable of its own.

stridewise_add_tests(ascend_runtime_tests SOURCES runtime_test.cc LIBRARIES ascendcl)
stridewise_add_tests(ascend_checked_tests SOURCES checked_test.cc LIBRARIES ascendcl)
stridewise_add_tests(ascend_stream_tests SOURCES capture_test.cc stream_test.cc LIBRARIES ascendcl)

# These programs make no mistakes, so checked mode must find none.
add_test(NAME AclStreams.AllInCheckedMode COMMAND ascend_stream_tests)
set_tests_properties(AclStreams.AllInCheckedMode PROPERTIES
  ENVIRONMENT STRIDEWISE_CHECK=1
  FAIL_REGULAR_EXPRESSION "stridewise: ")
