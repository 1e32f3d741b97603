# The Python package. It is laid out in the build tree too, so PYTHONPATH=<build>/python finds it.

# Of STABLE_ABI and FREE_THREADED, nanobind takes whichever the interpreter allows.
nanobind_add_module(stridewise_python NB_DOMAIN stridewise NOMINSIZE NB_SUPPRESS_WARNINGS
  STABLE_ABI FREE_THREADED
  src/arguments.cc
  src/array.cc
  src/backward.cc
  src/conv.cc
  src/conv_keywords.cc
  src/correlate.cc
  src/cupy.cc
  src/dlpack.cc
  src/explain.cc
  src/model.cc
  src/module.cc
  src/numpy.cc
  src/pad.cc
  src/torch.cc
  src/torch_threads.cc
  src/training.cc
  src/watch.cc
)
target_link_libraries(stridewise_python PRIVATE stridewise::stridewise stridewise_codes Python::NumPy
  ${CMAKE_DL_LIBS})

# nanobind's usual -Os copies views with slow string instructions, and -O3 only builds slower.
target_compile_options(stridewise_python PRIVATE $<$<CONFIG:Release>:-O2>)

# Keywords come as one flat list, which runs on through the nested `QuantizationKeywords`.
target_compile_options(stridewise_python PRIVATE -Wno-missing-braces)

# nanobind's own sources are not ours to warn about.
get_target_property(libraries stridewise_python LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX ^nanobind)
target_compile_options(${libraries} PRIVATE -w)

# For core/fail.h, which is only a header, and formats/codes.h.
target_include_directories(stridewise_python PRIVATE ${PROJECT_SOURCE_DIR}/src)

set(package ${CMAKE_CURRENT_BINARY_DIR}/stridewise)
set_target_properties(stridewise_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package})

file(MAKE_DIRECTORY ${package}/torch/_translations)
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stridewise CONFIGURE_DEPENDS
  stridewise/*.py stridewise/*.pyi)
foreach(name IN LISTS sources ITEMS py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/stridewise/${name} ${package}/${name} SYMBOLIC)
endforeach()

# What pip would write, for torch.compile to find the backend by its name.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/stridewise.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: stridewise\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt
  "[torch_dynamo_backends]\nstridewise = stridewise.torch:backend\n")

# pip's launcher looks for the command in whichever copy of the package Python finds first.
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)
