// The few things that a kernel's thread does differently on a GPU and in the tests' emulator.
//
// Headers that nvcc reads keep to C++17, since CMake 3.25 cannot ask it for more.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define STRIDEWISE_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define STRIDEWISE_HOST_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define STRIDEWISE_UNROLL _Pragma("unroll")
#define STRIDEWISE_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#define STRIDEWISE_UNROLL
#define STRIDEWISE_DO_NOT_UNROLL
#endif

namespace stridewise::cuda {

enum class Access : uint8_t { load, store, atomic };

/// The emulator defines this, and so sees every access to memory. A GPU faults on one whose address
/// is not a multiple of its size.
void observe(Access access, const std::byte* address, int bytes);

/// Entry `index` of an array of `T`, in one access.
template <class T, class Index>
STRIDEWISE_HOST_DEVICE T load(const std::byte* array, Index index) {
#ifdef __CUDA_ARCH__
  return reinterpret_cast<const T*>(array)[index];
#else
  T value;
  observe(Access::load, array + index * sizeof(T), sizeof(T));
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
#endif
}

template <class T, class Index>
STRIDEWISE_HOST_DEVICE void store(std::byte* array, Index index, const T& value) {
#ifdef __CUDA_ARCH__
  reinterpret_cast<T*>(array)[index] = value;
#else
  observe(Access::store, array + index * sizeof(T), sizeof(T));
  std::memcpy(array + index * sizeof(T), &value, sizeof(T));
#endif
}

/// Inverts some bits of a byte while other threads may invert the rest. `array` starts on a word,
/// because that is the least that a GPU's atomic operations take.
template <class Index>
STRIDEWISE_HOST_DEVICE void invert_bits(std::byte* array, Index index, uint32_t bits) {
#ifdef __CUDA_ARCH__
  atomicXor(reinterpret_cast<uint32_t*>(array) + index / 4, bits << (index % 4 * 8));
#else
  observe(Access::atomic, array + index, 1);
  array[index] ^= static_cast<std::byte>(bits);
#endif
}

/// The number of that bit, in a value that is not zero.
STRIDEWISE_HOST_DEVICE uint32_t lowest_set_bit(uint32_t value) {
#ifdef __CUDA_ARCH__
  return __ffs(value) - 1;
#else
  return __builtin_ctz(value);
#endif
}

/// The upper half of the full product.
STRIDEWISE_HOST_DEVICE uint32_t multiply_high(uint32_t left, uint32_t right) {
#ifdef __CUDA_ARCH__
  return __umulhi(left, right);
#else
  return static_cast<uint32_t>((uint64_t{left} * right) >> 32);
#endif
}

STRIDEWISE_HOST_DEVICE uint64_t multiply_high(uint64_t left, uint64_t right) {
#ifdef __CUDA_ARCH__
  return __umul64hi(left, right);
#else
  return static_cast<uint64_t>((__uint128_t{left} * right) >> 64);
#endif
}

}  // namespace stridewise::cuda
