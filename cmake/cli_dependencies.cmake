# What the command needs beyond the library. All of it is headers, so nothing more is linked.

stridewise_find_headers(cli11 HEADER CLI/CLI.hpp FOLDER include
  REPOSITORY https://github.com/CLIUtils/CLI11.git TAG v2.1.2)

stridewise_find_headers(fmt HEADER fmt/format.h FOLDER include
  REPOSITORY https://github.com/fmtlib/fmt.git TAG 10.2.1)
target_compile_definitions(stridewise_fmt INTERFACE FMT_HEADER_ONLY)

# stb makes no releases. This commit has stb_image 2.30.
stridewise_find_headers(stb HEADER stb_image.h FOLDER .
  REPOSITORY https://github.com/nothings/stb.git TAG f75e8d1cad7d90d72ef7a4661f1b994ef78b4e31)
