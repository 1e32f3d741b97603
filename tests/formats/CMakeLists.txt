stridewise_add_tests(formats_test
  SOURCES image_test.cc load_save_test.cc npy_test.cc output_file_test.cc
  LIBRARIES stridewise_formats)
