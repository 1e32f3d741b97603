# Tests of the Ascend libraries, through their public interfaces.

add_subdirectory(runtime)
add_subdirectory(operators)
add_subdirectory(ge)
