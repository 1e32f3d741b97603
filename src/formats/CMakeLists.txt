stridewise_add_layer(formats
  USES graph
  SOURCES
    load_save.cc
    onnx/external_data.cc
    onnx/messages.cc
    onnx/microsoft.cc
    onnx/nodes.cc
    onnx/opsets.cc
    onnx/reader.cc
    onnx/source.cc
    onnx/tensor_reader.cc
    onnx/unsupported_parts.cc
)
target_link_libraries(stridewise_layer_formats PRIVATE stridewise_protozero)
target_compile_options(stridewise_layer_formats PRIVATE $<$<CONFIG:Release>:-O1>)

# The library hides these, so the front ends link them again. They stand on its public API.
stridewise_add_objects(stridewise_files
  input_file.cc
  npy.cc
  npy_header.cc
  onnx/tensor.cc
  onnx/wire.cc
  output_file.cc
  printable.cc
  temporary_name.cc
)
target_link_libraries(stridewise_files PRIVATE stridewise_protozero)

stridewise_add_objects(stridewise_codes codes.cc)

# What only the command reads and writes. It links with the shared library as a user would.
if(STRIDEWISE_CLI)
  add_library(stridewise_formats STATIC
    exif.cc
    image.cc
    jpeg.cc
    other_pictures.cc
    png.cc
    tensor_file.cc
    text.cc
  )
  target_link_libraries(stridewise_formats PUBLIC stridewise stridewise_headers
    PRIVATE stridewise_codes stridewise_command_ops stridewise_files stridewise_protozero
      stridewise_jpeg stridewise_png Iconv::Iconv)
endif()
