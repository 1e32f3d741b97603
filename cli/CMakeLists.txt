add_executable(stridewise_cli
  ascend_env.cc
  bench.cc
  command_line.cc
  conv.cc
  conv_parameters.cc
  conv_type.cc
  destination.cc
  explain.cc
  image_filter.cc
  image_input.cc
  info.cc
  items.cc
  layer_table.cc
  main.cc
  model_inputs.cc
  pad.cc
  pixel_scale.cc
  ranking.cc
  run.cc
  run_job.cc
  shared_parameters.cc
  summaries.cc
  terminal.cc
  values.cc
)
target_link_libraries(stridewise_cli PRIVATE
  stridewise_command_ops stridewise_formats stridewise_json stridewise_cli11 stridewise_fmt
  Threads::Threads)
set_target_properties(stridewise_cli PROPERTIES
  OUTPUT_NAME stridewise
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The way from the installed command to the prefix. In the build folder it is always "..".
include(GNUInstallDirs)
file(RELATIVE_PATH prefix ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_PREFIX})
set_source_files_properties(ascend_env.cc PROPERTIES
  COMPILE_DEFINITIONS STRIDEWISE_PREFIX_FROM_COMMAND="${prefix}")
