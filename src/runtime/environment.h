// What the process is allowed to use: processors, memory, and the settings in its environment.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stridewise {

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string_view> environment_variable(const char* name);

/// The lesser of the processors that workers may use and the cgroup's quota, rounded up.
int available_processors();

/// The lesser of the machine's memory and the cgroup's limit, each with the swap space added.
int64_t available_memory();

/// The tightest limits on the process's control groups and their ancestors, in version 1 or 2.
struct CgroupLimits {
  std::optional<double> processors;
  std::optional<int64_t> memory_bytes;
};

/// `root` is put in front of every path, so that tests can lay out their own.
CgroupLimits read_cgroup_limits(const std::string& root = "");

}  // namespace stridewise
