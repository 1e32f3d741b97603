// Reads a .npy file, and then every element of the result.

#include "formats/npy.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "formats/npy_header.h"
#include "stridewise/copy.h"
#include "stridewise/error.h"
#include "target.h"

namespace sw = stridewise;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int memory = memfd_create("input", 0);
  if (ftruncate(memory, 0) != 0 || pwrite(memory, data, size, 0) != static_cast<ssize_t>(size)) {
    std::abort();
  }

  for (const sw::DType codes : {sw::DType::float32, sw::DType::bfloat16, sw::DType::float4_e2m1}) {
    try {
      sw::formats::InputFile file("/proc/self/fd/" + std::to_string(memory));
      if (file.peek(sw::formats::npy_signature.size()) == sw::formats::npy_signature) {
        sw::copy(sw::formats::read_npy(file, codes, "dtype"));
      }
    } catch (const sw::Error&) {
      // A refusal is a right answer.
    }
  }
  return 0;
}
