# File formats. They stand on the public API, so they link with the shared library as a user would.

add_library(stridewise_formats STATIC
  codes.cc
  convert.cc
  exif.cc
  image.cc
  input_file.cc
  jpeg.cc
  npy.cc
  npy_header.cc
  onnx/tensor.cc
  onnx/wire.cc
  output_file.cc
  png.cc
  tensor_file.cc
  text.cc
)
target_include_directories(stridewise_formats PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(stridewise_formats PUBLIC stridewise
  PRIVATE stridewise_protozero stridewise_jpeg stridewise_png)
