// A back end that runs the kernel's own code on the CPU, one thread of the grid after another. Its
// memory is the heap's, to the byte, so AddressSanitizer sees any access beyond a tensor.

#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "stridewise/cuda.h"

namespace stridewise::testing {

inline constexpr int emulated_gpu_count = 2;

struct EmulatedWork {
  /// The stream of each launch and of each copy of bytes.
  std::vector<CUstream_st*> launches;
  std::vector<CUstream_st*> copies;
  int waits = 0;

  /// How many accesses the launches made of each size, in bytes.
  std::map<int, int64_t> loads;
  std::map<int, int64_t> stores;
};

/// What the emulator has been asked to do since the last call.
EmulatedWork take_emulated_work();

}  // namespace stridewise::testing
