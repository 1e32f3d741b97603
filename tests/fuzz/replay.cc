// Stands in for libFuzzer: runs each file of a folder, and then seeded mutations of it.

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <vector>

#include "target.h"

namespace {

void replay(const std::filesystem::path& path) {
  constexpr int mutations = 200;

  std::printf("%s\n", path.c_str());
  std::fflush(stdout);
  std::ifstream file(path, std::ios::binary);
  const std::vector<uint8_t> original(std::istreambuf_iterator<char>(file), {});
  LLVMFuzzerTestOneInput(original.data(), original.size());

  std::minstd_rand random;
  for (int count = 0; count < mutations && !original.empty(); ++count) {
    std::vector<uint8_t> mutated = original;
    mutated[random() % mutated.size()] ^= 1 << random() % 8;
    LLVMFuzzerTestOneInput(mutated.data(), mutated.size());
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || std::filesystem::is_empty(argv[1])) {
    std::fputs("expected a folder of inputs\n", stderr);
    return 1;
  }
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    replay(entry.path());
  }
}
