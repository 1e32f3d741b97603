// Reads the tables in bench/workloads, which the comparison with other engines uses too.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "stridewise/dims.h"

namespace stridewise::bench {

/// A row's cells, by the names of their columns.
using Workload = std::map<std::string, std::string>;

std::vector<Workload> read_workloads(const std::string& file);

/// Reads "1x3x224x224" or "0 0 -8 4".
Dims parse_dims(std::string text);

}  // namespace stridewise::bench
