// What `parallel_for` adds to a job whose tasks only wait for the clock.

#include "runtime/parallel.h"

#include <chrono>

#include "cases.h"
#include "stridewise/runtime.h"

namespace stridewise::bench {
namespace {

void run_job(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  const int threads = num_threads();
  const int64_t tasks = threads * state.range(0);
  const std::chrono::nanoseconds duration(state.range(1));

  for ([[maybe_unused]] auto iteration : state) {
    parallel_for(tasks, threads, [&](int64_t, int) {
      const Clock::time_point end = Clock::now() + duration;
      while (Clock::now() < end) {
      }
    });
  }
}

}  // namespace

void add_parallel_cases() {
  add_case("parallel_for", run_job)
      ->ArgNames({"tasks_per_thread", "nanoseconds"})
      ->ArgsProduct({{1, 8}, {250, 1000, 5000}});
}

}  // namespace stridewise::bench
