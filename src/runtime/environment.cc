#include "runtime/environment.h"

#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>

namespace stridewise {
namespace {

// The positive numbers that a file starts with. "max" and -1, which mean no limit, read as zero.
std::array<int64_t, 2> read_numbers(const std::string& path) {
  std::array<int64_t, 2> numbers{};
  std::ifstream(path) >> numbers[0] >> numbers[1];
  return {std::max<int64_t>(numbers[0], 0), std::max<int64_t>(numbers[1], 0)};
}

template <class Number>
void tighten(std::optional<Number>& limit, Number value) {
  if (value > 0) {
    limit = std::min(limit.value_or(value), value);
  }
}

void read_group(const std::string& folder, CgroupLimits& limits) {
  const std::array<int64_t, 2> version_1 = {read_numbers(folder + "/cpu.cfs_quota_us")[0],
                                            read_numbers(folder + "/cpu.cfs_period_us")[0]};
  for (const auto& [quota, period] : {version_1, read_numbers(folder + "/cpu.max")}) {
    if (period > 0) {
      tighten(limits.processors, static_cast<double>(quota) / static_cast<double>(period));
    }
  }

  tighten(limits.memory_bytes, read_numbers(folder + "/memory.limit_in_bytes")[0]);
  tighten(limits.memory_bytes, read_numbers(folder + "/memory.max")[0]);
}

}  // namespace

std::optional<std::string_view> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') {
    return std::nullopt;
  }
  return value;
}

CgroupLimits read_cgroup_limits(const std::string& root) {
  CgroupLimits limits;

  // Each line is "number:controllers:path". Version 2 has one line, with no controllers.
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && controllers != "memory" && !controllers.starts_with("cpu")) {
      continue;
    }

    // Inside a container the path may not exist, and the mount's top is then the container's group.
    std::string mount = root;
    mount.append("/sys/fs/cgroup/").append(controllers);
    read_group(mount, limits);
    for (; path.starts_with('/'); path.erase(path.rfind('/'))) {
      read_group(mount + path, limits);
    }
  }
  return limits;
}

int available_processors() {
  // One cpu_set_t holds 1024 processors, and the call fails on a kernel that is built for more.
  std::array<cpu_set_t, 8> mask{};
  int count = 1;
  if (sched_getaffinity(0, sizeof(mask), mask.data()) == 0) {
    count = CPU_COUNT_S(sizeof(mask), mask.data());
  }

  const double quota = std::ceil(read_cgroup_limits().processors.value_or(count));
  return static_cast<int>(std::min<double>(count, quota));
}

int64_t available_memory() {
  struct sysinfo machine {};
  if (sysinfo(&machine) != 0) {
    return std::numeric_limits<int64_t>::max();
  }

  const auto installed = static_cast<int64_t>(machine.totalram * machine.mem_unit);
  const auto swap = static_cast<int64_t>(machine.totalswap * machine.mem_unit);
  return std::min(installed, read_cgroup_limits().memory_bytes.value_or(installed)) + swap;
}

}  // namespace stridewise
