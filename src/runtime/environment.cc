#include "runtime/environment.h"

#include <dirent.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <memory>
#include <vector>

#include "runtime/affinity.h"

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

bool lists(const std::string& list, const std::string& controller) {
  return ("," + list + ",").find("," + controller + ",") != std::string::npos;
}

// Version 1 mounts a tree under the names of its controllers, but not always in the order that the
// kernel lists them: "cpuacct,cpu" is usually at "cpu,cpuacct".
std::vector<std::string> mounts_of(const std::string& controllers, const std::string& top) {
  if (controllers.empty()) {
    return {top};
  }

  // Not with std::filesystem, whose iterator ends the process if memory runs out.
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(top.c_str()), closedir);
  std::vector<std::string> mounts;
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    for (const char* controller : {"cpu", "memory"}) {
      if (lists(controllers, controller) && lists(entry->d_name, controller)) {
        mounts.push_back(top + "/" + entry->d_name);
      }
    }
  }
  return mounts;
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
    // Inside a container the path may not exist, and the mount's top is then the container's group.
    for (const std::string& mount : mounts_of(controllers, root + "/sys/fs/cgroup")) {
      read_group(mount, limits);
      for (std::string group = path; group.starts_with('/'); group.erase(group.rfind('/'))) {
        read_group(mount + group, limits);
      }
    }
  }
  return limits;
}

int available_processors() {
  const int count = ProcessorSet::for_workers().count();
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
