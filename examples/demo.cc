// Pads a tiny tensor, then convolves a ResNet layer, checks it and times it.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "stridewise/stridewise.h"

namespace sw = stridewise;

namespace {

sw::Tensor random_tensor(const sw::Dims& shape, std::mt19937& engine) {
  sw::Tensor tensor = sw::Tensor::empty(shape);
  std::normal_distribution<float> normal;
  std::generate_n(static_cast<float*>(tensor.data()), tensor.size(),
                  [&] { return normal(engine); });
  return tensor;
}

sw::Tensor in_float64(const sw::Tensor& tensor) {
  const std::vector<float> values = sw::to_vector<float>(tensor);
  sw::Tensor wide = sw::Tensor::empty(tensor.shape(), sw::DType::float64);
  std::copy(values.begin(), values.end(), static_cast<double*>(wide.data()));
  return wide;
}

double relative_error(const std::vector<float>& values, const std::vector<double>& expected) {
  double error = 0;
  double norm = 0;
  for (size_t index = 0; index < values.size(); ++index) {
    error += std::pow(values[index] - expected[index], 2);
    norm += std::pow(expected[index], 2);
  }
  return std::sqrt(error / norm);
}

double median_seconds(const sw::Conv& layer, const sw::View& x) {
  std::vector<double> samples(101);
  for (double& seconds : samples) {
    const auto start = std::chrono::steady_clock::now();
    layer(x);
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

}  // namespace

int main() {
  const sw::Tensor row = sw::Tensor::of<int>({0, 1, 2}).reshape({1, 3});
  std::printf("pad %s by [[0, 0], [2, 2]]\n  %s\n\n", to_string(row).c_str(),
              to_string(sw::pad(row, {{0, 0}, {2, 2}})).c_str());

  std::mt19937 engine(0);
  const sw::Tensor x = random_tensor({1, 64, 56, 56}, engine);
  const sw::Tensor w = random_tensor({64, 64, 3, 3}, engine);
  const sw::Tensor bias = random_tensor({64}, engine);
  const sw::Conv layer(w, bias, {.pads = 1});
  const sw::Tensor y = layer(x);

  const sw::Tensor expected = sw::conv(in_float64(x), in_float64(w), in_float64(bias), {.pads = 1});
  const double error = relative_error(sw::to_vector<float>(y), sw::to_vector<double>(expected));
  const bool matches = error <= 1e-5;

  const double seconds = median_seconds(layer, x);
  const int64_t products = y.size() * (w.size() / w.shape()[0]);

  std::printf("conv %s with %s on %s, %d threads\n", to_string(x.shape()).c_str(),
              to_string(w.shape()).c_str(), std::string(sw::instruction_set()).c_str(),
              sw::num_threads());
  std::printf("  %s the float64 reference: relative error %.1e\n",
              matches ? "matches" : "DIFFERS FROM", error);
  std::printf("  %.2f ms, %.1f GFLOP/s\n", seconds * 1e3,
              2e-9 * static_cast<double>(products) / seconds);
  return matches ? 0 : 1;
}
