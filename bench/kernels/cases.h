// Each file of this folder registers one family of Google Benchmark cases.

#pragma once

#include <benchmark/benchmark.h>

#include <string>

namespace stridewise::bench {

/// The library's own threads do the work, so cases are timed by the wall clock.
template <class Body>
auto* add_case(const std::string& name, const Body& body) {
  return benchmark::RegisterBenchmark(name.c_str(), body)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_activation_cases();
void add_conv_cases();
void add_limit_cases();
void add_pad_cases();
void add_parallel_cases();

}  // namespace stridewise::bench
