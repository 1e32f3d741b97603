// Each file of this folder registers one family of Google Benchmark cases.

#pragma once

#include <benchmark/benchmark.h>

#include <random>
#include <string>

#include "stridewise/tensor.h"

namespace stridewise::bench {

/// The library's own threads do the work, so cases are timed by the wall clock.
template <class Body>
auto* add_case(const std::string& name, const Body& body) {
  return benchmark::RegisterBenchmark(name.c_str(), body)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

/// Seeded numbers from -1 to 1. Weights of ones would be given plain sums.
inline Tensor random_weights(const Dims& shape, DType dtype = DType::float32) {
  std::minstd_rand engine(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  Tensor weights = Tensor::empty(shape, dtype);
  const Tensor list = weights.reshape(-1);
  for (int64_t index = 0; index < list.size(); ++index) {
    list.set(index, uniform(engine));
  }
  return weights;
}

void add_activation_cases();
void add_conv_cases();
void add_limit_cases();
void add_pad_cases();
void add_parallel_cases();

}  // namespace stridewise::bench
