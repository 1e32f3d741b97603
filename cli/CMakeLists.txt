add_executable(stridewise_cli
  command_line.cc
  conv.cc
  image_filter.cc
  info.cc
  main.cc
  pad.cc
  shared_parameters.cc
  values.cc
)
target_link_libraries(stridewise_cli PRIVATE stridewise_formats stridewise_cli11 stridewise_fmt)
set_target_properties(stridewise_cli PROPERTIES
  OUTPUT_NAME stridewise
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
