#include "runtime/parallel.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "core/refuses.h"
#include "runtime/processes.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

// The counters are not atomic, so that ThreadSanitizer sees whether a job's writes are published.
bool runs_each_task_once(int64_t count, int threads) {
  std::vector<int> runs(count);
  parallel_for(count, threads, [&](int64_t task, int) { ++runs[task]; });
  return std::count(runs.begin(), runs.end(), 1) == count;
}

// Calls `body` once on each of `threads` threads, by holding every task until all have started.
bool run_on_every_thread(int threads, FunctionRef<void(int worker)> body) {
  std::atomic<int> started = 0;
  std::atomic<bool> met = true;
  parallel_for(threads, threads, [&](int64_t, int worker) {
    ++started;
    if (!eventually([&] { return started == threads; })) {
      met = false;
    }
    body(worker);
  });
  return met;
}

bool all_threads_take_part(int threads) {
  return run_on_every_thread(threads, [](int) {});
}

// The kernel's letter for each of the pool's threads: R while it runs or spins, S while it sleeps.
std::string worker_states() {
  std::string states;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id;
    std::string name;
    std::string state;
    std::ifstream(thread.path() / "stat") >> id >> name >> state;
    states += name == "(stridewise)" ? state : "";
  }
  return states;
}

TEST(ParallelFor, RunsEachTaskOnce) {
  for (int round = 0; round < 20; ++round) {
    for (const int64_t count : {0, 1, 2, 3, 7, 64, 1001}) {
      for (const int threads : {0, 1, 2, 3, 8}) {
        ASSERT_TRUE(runs_each_task_once(count, threads)) << count << " on " << threads;
      }
    }
  }
}

TEST(ParallelFor, CapsTheThreadCount) {
  EXPECT_TRUE(holds_in_child([] { return runs_each_task_once(2000, 2 * max_threads); }));
}

TEST(ParallelFor, GivesEachThreadItsOwnWorkerIndex) {
  for (const int threads : {5, 2, 3}) {
    std::vector<std::vector<std::thread::id>> users(threads);
    parallel_for(2000, threads, [&](int64_t, int worker) {
      users.at(worker).push_back(std::this_thread::get_id());
      std::this_thread::yield();
    });
    for (const auto& ids : users) {
      EXPECT_TRUE(ids.empty() || std::count(ids.begin(), ids.end(), ids[0]) == std::ssize(ids));
    }

    std::vector<int> calls(threads);
    ASSERT_TRUE(run_on_every_thread(threads, [&](int worker) { ++calls.at(worker); }));
    EXPECT_EQ(calls, std::vector<int>(threads, 1));
  }
}

TEST(ParallelFor, ServesConcurrentCallers) {
  std::array<std::jthread, 4> callers;
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int round = 0; round < 300; ++round) {
        ASSERT_TRUE(runs_each_task_once(round, 2 + round % 3));
      }
    });
  }
}

TEST(ParallelFor, CanBeCalledFromATask) {
  EXPECT_TRUE(run_on_every_thread(3, [](int) { EXPECT_TRUE(runs_each_task_once(100, 3)); }));
}

TEST(ParallelFor, HasThreadsAfterFork) {
  ASSERT_TRUE(all_threads_take_part(2));
  EXPECT_TRUE(holds_in_child([] { return all_threads_take_part(2); }));
  EXPECT_TRUE(all_threads_take_part(2));
}

TEST(ParallelFor, HasThreadsAfterAForkDuringAJob) {
  std::atomic<int> started = 0;
  std::atomic<bool> forked = false;
  const std::jthread caller([&] {
    run_on_every_thread(2, [&](int) {
      ++started;
      eventually([&] { return forked.load(); });
    });
  });

  EXPECT_TRUE(eventually([&] { return started == 2; }));
  EXPECT_TRUE(holds_in_child([] { return all_threads_take_part(2); }));
  forked = true;
}

TEST(ParallelFor, StaysOnTheOneProcessorItIsAllowed) {
  EXPECT_TRUE(holds_in_child([] {
    cpu_set_t allowed{};
    CPU_SET(sched_getcpu(), &allowed);
    sched_setaffinity(0, sizeof(allowed), &allowed);
    unsetenv("STRIDEWISE_NUM_THREADS");
    set_num_threads(0);

    std::atomic<int> confined = 0;
    run_on_every_thread(3, [&](int) {
      cpu_set_t mask{};
      sched_getaffinity(0, sizeof(mask), &mask);
      confined += CPU_EQUAL(&mask, &allowed) ? 1 : 0;
    });
    return num_threads() == 1 && confined == 3;
  }));
}

TEST(ParallelFor, StartsNoThreadForTinyJobs) {
  EXPECT_TRUE(holds_in_child([] {
    const auto thread_count = [] {
      return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    };
    const auto before = thread_count();
    set_num_threads(4);
    return runs_each_task_once(100, threads_for(1000)) && runs_each_task_once(1, 4) &&
           thread_count() == before;
  }));
}

TEST(ParallelFor, LendsWorkersTheCallersRoundingMode) {
  ASSERT_TRUE(all_threads_take_part(3));
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::vector<float> sums(3);
    std::fesetround(mode);
    run_on_every_thread(3, [&](int worker) {
      const volatile float tiny = 0x1p-30F;
      sums[worker] = 1 + tiny;
    });

    EXPECT_EQ(std::fegetround(), mode);
    EXPECT_EQ(sums, std::vector<float>(3, mode == FE_UPWARD ? 0x1.000002p0F : 1));
  }
}

TEST(ParallelFor, WorkersSleepWhenIdleAndWakeForTheNextJob) {
  for (int round = 0; round < 5; ++round) {
    ASSERT_TRUE(all_threads_take_part(3));
    ASSERT_TRUE(eventually([] {
      const std::string states = worker_states();
      return states.size() >= 2 && states == std::string(states.size(), 'S');
    }));
  }
}

TEST(ParallelFor, LosesNoWakeUpAsWorkersFallAsleep) {
  for (int microseconds = 800; microseconds < 1200; microseconds += 4) {
    ASSERT_TRUE(all_threads_take_part(2));
    std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
  }
}

TEST(ThreadCount, GrowsWithTheWorkUpToTheSetting) {
  set_num_threads(6);
  EXPECT_EQ(num_threads(), 6);
  EXPECT_EQ(threads_for(0), 1);
  EXPECT_EQ(threads_for(std::numeric_limits<double>::quiet_NaN()), 1);
  EXPECT_EQ(threads_for(1e6), 6);
  EXPECT_EQ(threads_for(std::numeric_limits<double>::infinity()), 6);

  EXPECT_TRUE(refuses([] { set_num_threads(-1); }, "got -1"));
  EXPECT_TRUE(refuses([] { set_num_threads(1025); }, "from 1 to 1024"));
  EXPECT_EQ(num_threads(), 6);
  set_num_threads(0);
}

}  // namespace
}  // namespace stridewise
