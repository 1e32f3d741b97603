// Loads a classifier, runs it on an array that NumPy saved, and prints each item's best class.
//
//   g++ -std=c++20 classify.cc $(pkg-config --cflags --libs stridewise) -o classify
//   ./classify resnet18.onnx images.npy [scores.npy]

#include <stridewise/stridewise.h>

#include <algorithm>
#include <iostream>
#include <vector>

namespace sw = stridewise;

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: classify MODEL.onnx INPUT.npy [SCORES.npy]\n";
    return 2;
  }

  const sw::Model model(argv[1]);
  const sw::Tensor x = sw::load(argv[2]);
  const sw::Tensor scores = model.run({{model.inputs().at(0).name, x}}).at(0);

  if (scores.rank() < 2 || scores.size() == 0) {
    throw sw::Error("expected scores of shape [batch, classes], got " + to_string(scores.shape()));
  }
  for (int64_t item = 0; item < scores.shape()[0]; ++item) {
    const std::vector row = sw::to_vector<float>(scores.slice(0, {item, item + 1}));
    const auto best = std::ranges::max_element(row);
    std::cout << "item " << item << ": class " << best - row.begin() << ", score " << *best << "\n";
  }

  if (argc == 4) {
    sw::save(argv[3], scores);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
