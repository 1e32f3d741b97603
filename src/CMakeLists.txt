# The library. Its layers are targets of their own, so that tests can reach what it hides.

# The loops that -O3 would help are in the kernels, which unroll themselves. Code that only arranges
# work for the operators takes -O1, which compiles in two thirds of the time.
stridewise_optimize(-O2)

foreach(layer core cuda runtime kernels ops graph explain formats)
  add_subdirectory(${layer})
endforeach()

# Model stands on all of them.
stridewise_optimize(-O1)
stridewise_add_objects(stridewise_model model.cc)

set(library_objects ${kernel_objects})
foreach(part codes files json model)
  list(APPEND library_objects $<TARGET_OBJECTS:stridewise_${part}>)
endforeach()
foreach(layer core cuda runtime ops graph explain formats)
  list(APPEND library_objects $<TARGET_OBJECTS:stridewise_layer_${layer}>)
endforeach()

add_library(stridewise ${library_objects})
add_library(stridewise::stridewise ALIAS stridewise)
target_include_directories(stridewise PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(stridewise PUBLIC cxx_std_20)
target_link_libraries(stridewise PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

if(STRIDEWISE_CUDA)
  target_sources(stridewise PRIVATE $<TARGET_OBJECTS:stridewise_cuda>)
  target_link_libraries(stridewise PRIVATE CUDA::cudart_static)
else()
  target_sources(stridewise PRIVATE $<TARGET_OBJECTS:stridewise_cuda_absent>)
endif()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(stridewise PRIVATE LINKER:--version-script=${exports})
set_target_properties(stridewise PROPERTIES LINK_DEPENDS ${exports})

# The same code with its internal headers and symbols, for tests and benchmarks. A program that
# brings a GPU back end of its own never draws the absent one from the archive.
add_library(stridewise_internal STATIC EXCLUDE_FROM_ALL
  ${library_objects} $<TARGET_OBJECTS:stridewise_cuda_absent>)
target_link_libraries(stridewise_internal PUBLIC stridewise_headers Threads::Threads ${CMAKE_DL_LIBS})
