// Views, padding and convolution in a few lines.

#include <stridewise/stridewise.h>

#include <iostream>

namespace sw = stridewise;

int main() {
  const sw::Tensor x = sw::Tensor::of<float>({1, 2, 3, 4, 5, 6}).reshape({2, 3});

  // Any view is an input. This one is transposed, and nothing is copied to make it.
  std::cout << sw::pad(x.permute({1, 0}), {{0, 0}, {1, 0}}, {.mode = sw::PadMode::edge}) << "\n";

  // Images are [N, C, H, W], and weights are [M, C, R, S].
  const sw::Tensor difference = sw::Tensor::of<float>({-1, 0, 1}).reshape({1, 1, 1, 3});
  const sw::Conv gradient(difference, {}, {.pads = {0, 1}, .pad_mode = sw::PadMode::edge});
  std::cout << gradient(x.reshape({1, 1, 2, 3})) << "\n";
}
