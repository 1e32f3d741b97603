# Fails if a file under FOLDER includes a private header from beyond LAYERS, a regular expression.

file(GLOB_RECURSE files ${FOLDER}/*.h ${FOLDER}/*.cc ${FOLDER}/*.cu)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^#include \"")
  list(FILTER includes EXCLUDE REGEX "\"(stridewise|${LAYERS})/")
  foreach(include IN LISTS includes)
    message(SEND_ERROR "${file} reaches above its layer: ${include}")
  endforeach()
endforeach()
