# Tests of the Ascend libraries, through their C interface.

add_subdirectory(runtime)
add_subdirectory(operators)
