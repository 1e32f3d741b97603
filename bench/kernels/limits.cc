// The most arithmetic and copying that this machine can do, on all the library's threads.

#include <cstring>

#include "cases.h"
#include "runtime/isa.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "stridewise/runtime.h"

namespace stridewise::bench {
namespace {

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

// Returns the number of operations. Enough sums are independent to hide each one's latency.
template <class Vector, int Sums>
[[gnu::always_inline]] inline int64_t multiply_and_add() {
  constexpr int64_t steps = 100'000;

  // Known values would let the compiler merge the sums, or do them itself.
  const volatile float unknown = 0.5F;
  const Vector factor = Vector{} + unknown;
  Vector sums[Sums];
#pragma GCC unroll 32
  for (Vector& sum : sums) {
    sum = Vector{} + unknown;
  }

  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 32
    for (Vector& sum : sums) {
      sum = sum * factor + factor;
    }
  }

  Vector total = {};
#pragma GCC unroll 32
  for (const Vector& sum : sums) {
    total += sum;
  }
  benchmark::DoNotOptimize(total);
  return 2 * steps * Sums * sizeof(Vector) / sizeof(float);
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] int64_t multiply_and_add_avx512() {
  return multiply_and_add<Floats16, 24>();
}

[[gnu::target("avx2,fma")]] int64_t multiply_and_add_avx2() {
  return multiply_and_add<Floats8, 14>();
}

int64_t use_arithmetic_units() {
  return active_isa() == Isa::avx512 ? multiply_and_add_avx512()
         : active_isa() == Isa::avx2 ? multiply_and_add_avx2()
                                     : multiply_and_add<Floats4, 14>();
}
#else
int64_t use_arithmetic_units() {
  return multiply_and_add<Floats4, 24>();
}
#endif

void run_arithmetic(benchmark::State& state) {
  const int threads = num_threads();
  const int64_t operations = use_arithmetic_units();
  for ([[maybe_unused]] auto iteration : state) {
    parallel_for(threads, threads, [](int64_t, int) { use_arithmetic_units(); });
  }
  state.SetItemsProcessed(state.iterations() * threads * operations);
}

// The argument counts the bytes read and the bytes written together.
void run_copy(benchmark::State& state) {
  const int threads = num_threads();
  const int64_t share = state.range(0) / 2 / threads;
  const Buffer buffer(state.range(0));
  std::memset(buffer.data(), 1, state.range(0));

  // A small copy is repeated, so that handing it to the threads does not count.
  const int64_t repeats = 1 + (int64_t{4} << 20) / share;
  for ([[maybe_unused]] auto iteration : state) {
    parallel_for(threads, threads, [&](int64_t task, int) {
      std::byte* source = buffer.data() + 2 * share * task;
      for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        std::memcpy(source + share, source, share);
        benchmark::ClobberMemory();
      }
    });
  }
  state.SetBytesProcessed(state.iterations() * repeats * threads * 2 * share);
}

}  // namespace

void add_limit_cases() {
  add_case("limit/arithmetic", run_arithmetic);
  add_case("limit/copy", run_copy)->RangeMultiplier(2)->Range(128 << 10, 256 << 20);
}

}  // namespace stridewise::bench
