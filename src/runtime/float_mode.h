// A thread's floating-point mode is the register with its rounding and flush-to-zero settings.

#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace stridewise {

#if defined(__x86_64__)
inline uint64_t float_mode() {
  return _mm_getcsr();
}

inline void set_float_mode(uint64_t mode) {
  _mm_setcsr(static_cast<unsigned>(mode));
}
#else
inline uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

inline void set_float_mode(uint64_t mode) {
  asm volatile("msr fpcr, %0" : : "r"(mode));
}
#endif

}  // namespace stridewise
