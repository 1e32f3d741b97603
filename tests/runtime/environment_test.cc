#include "runtime/environment.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>

#include "core/refuses.h"
#include "runtime/isa.h"
#include "runtime/processes.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

class Cgroup : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << "\n";
  }

  CgroupLimits read() const { return read_cgroup_limits(root_); }

 private:
  std::string root_ = testing::TempDir() + "stridewise-cgroup-" + std::to_string(getpid());
};

TEST_F(Cgroup, Version2TakesTheTightestAncestor) {
  write("/proc/self/cgroup", "0::/pod/box:1");
  write("/sys/fs/cgroup/pod/cpu.max", "150000 100000");
  write("/sys/fs/cgroup/pod/memory.max", "8589934592");
  write("/sys/fs/cgroup/pod/box:1/cpu.max", "400000 100000");
  write("/sys/fs/cgroup/pod/box:1/memory.max", "4294967296");
  write("/sys/fs/cgroup/other/cpu.max", "10000 100000");

  EXPECT_EQ(read().processors, 1.5);
  EXPECT_EQ(read().memory_bytes, 4294967296);
}

TEST_F(Cgroup, Version1HasATreePerController) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:memory:/small\n3:cpu,cpuacct:/slow\n0::/");
  write("/sys/fs/cgroup/cpu,cpuacct/slow/cpu.cfs_quota_us", "25000");
  write("/sys/fs/cgroup/cpu,cpuacct/slow/cpu.cfs_period_us", "50000");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  write("/sys/fs/cgroup/memory/small/memory.limit_in_bytes", "1048576");

  EXPECT_EQ(read().processors, 0.5);
  EXPECT_EQ(read().memory_bytes, 1048576);
}

TEST_F(Cgroup, Version1MayListItsControllersInAnotherOrderThanItsMount) {
  write("/proc/self/cgroup", "4:cpuset:/\n3:cpuacct,cpu:/slow");
  write("/sys/fs/cgroup/cpu,cpuacct/slow/cpu.cfs_quota_us", "150000");
  write("/sys/fs/cgroup/cpu,cpuacct/slow/cpu.cfs_period_us", "100000");
  EXPECT_EQ(read().processors, 1.5);
}

TEST_F(Cgroup, AContainerSeesItsGroupAtTheTop) {
  write("/proc/self/cgroup", "3:cpu:/docker/0123");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(read().processors, 2);
}

TEST_F(Cgroup, UnlimitedMissingAndMalformedFilesSetNoLimit) {
  EXPECT_FALSE(read().processors || read().memory_bytes);

  write("/proc/self/cgroup", "3:cpu:/\n0::/group\nnonsense");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu.max", "max 100000");
  write("/sys/fs/cgroup/memory.max", "max");
  write("/sys/fs/cgroup/group/cpu.max", "100000 0");
  write("/sys/fs/cgroup/group/memory.max", "");
  EXPECT_FALSE(read().processors || read().memory_bytes);
}

int thread_count_given(const char* value) {
  setenv("STRIDEWISE_NUM_THREADS", value, 1);
  set_num_threads(0);
  return num_threads();
}

TEST(NumThreadsVariable, SetsTheDefault) {
  EXPECT_TRUE(holds_in_child([] { return thread_count_given("37") == 37; }));
  EXPECT_TRUE(holds_in_child([] { return thread_count_given("") == available_processors(); }));
}

TEST(NumThreadsVariable, MustBeACount) {
  for (const char* value : {"0", "-2", "1025", "4 threads", "2.5", "99999999999999999999"}) {
    EXPECT_TRUE(holds_in_child([&]() -> bool {
      return refuses([&] { thread_count_given(value); }, "STRIDEWISE_NUM_THREADS must be");
    })) << value;
  }
}

// A process reads the cap once, so each case runs in a new one, which prints what it got.
[[noreturn]] void print_instruction_set_given(std::string_view cap) {
  setenv("STRIDEWISE_MAX_ISA", std::string(cap).c_str(), 1);
  try {
    std::cerr << instruction_set();
  } catch (const Error& error) {
    std::cerr << error.what();
  }
  _exit(0);
}

TEST(MaxIsaVariable, CapsTheInstructionSet) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const testing::ExitedWithCode success(0);

  for (const Isa isa : supported_isas()) {
    EXPECT_EXIT(print_instruction_set_given(to_string(isa)), success, std::string(to_string(isa)));
  }
  EXPECT_EXIT(print_instruction_set_given(""), success,
              std::string(to_string(supported_isas().back())));
  EXPECT_EXIT(print_instruction_set_given("mmx"), success, "STRIDEWISE_MAX_ISA must .* got 'mmx'");
}

TEST(Isa, CanBeChosen) {
  const Isa original = active_isa();
  for (const Isa isa : supported_isas()) {
    set_active_isa(isa);
    EXPECT_EQ(instruction_set(), to_string(isa));
  }
  set_active_isa(original);
}

}  // namespace
}  // namespace stridewise
