#include "workloads.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/fail.h"

namespace stridewise::bench {

std::vector<Workload> read_workloads(const std::string& file) {
  const std::string path = concatenate(STRIDEWISE_WORKLOADS, "/", file);
  std::ifstream lines(path);
  std::string header;
  if (!std::getline(lines, header)) {
    fail("cannot read ", path);
  }

  std::vector<Workload> workloads;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream names(header);
    std::istringstream cells(line);
    Workload& workload = workloads.emplace_back();
    for (std::string name; std::getline(names, name, ',');) {
      std::getline(cells, workload[name], ',');
    }
  }
  return workloads;
}

Dims parse_dims(std::string text) {
  std::replace(text.begin(), text.end(), 'x', ' ');
  std::istringstream numbers(text);

  Dims dims;
  for (int64_t number = 0; numbers >> number;) {
    dims.push_back(number);
  }
  return dims;
}

}  // namespace stridewise::bench
