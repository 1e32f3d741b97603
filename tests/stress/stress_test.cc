#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>
#include <vector>

#include "stress/workload.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

// More widths than a layer keeps plans for, so that plans come and go all the time.
int64_t count_wrong_results(const Workload& workload, Random& random, int64_t calls) {
  int64_t wrong = 0;
  for (int64_t count = 0; count < calls; ++count) {
    wrong +=
        workload.call(static_cast<int>(count % Workload::kinds), random.between(1, 24)) ? 0 : 1;
  }
  return wrong;
}

int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

int64_t resident_bytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

TEST(Soak, MemoryStaysFlatOver100000MixedCalls) {
  if (heap_bytes() == 0) {
    GTEST_SKIP() << "a sanitizer has replaced the allocator, and holds freed memory back";
  }

  const Workload workload;
  Random random(1);
  EXPECT_EQ(count_wrong_results(workload, random, 5000), 0);
  const int64_t heap = heap_bytes();
  const int64_t resident = resident_bytes();

  // The smallest block that malloc makes, if leaked by one kind of call, would come to 400 kB.
  EXPECT_EQ(count_wrong_results(workload, random, 100'000), 0);
  EXPECT_LT(heap_bytes() - heap, 256 << 10);
  EXPECT_LT(resident_bytes() - resident, 4 << 20);
}

TEST(ConcurrentCallers, ShareLayersAndNetworksWhileTheSettingsChange) {
  const Workload workload;
  std::atomic<int> callers_left = 4;
  std::vector<std::jthread> callers;
  callers.reserve(callers_left);
  for (int seed = callers_left; seed > 0; --seed) {
    callers.emplace_back([&, seed] {
      Random random(seed);
      EXPECT_EQ(count_wrong_results(workload, random, 400), 0);
      --callers_left;
    });
  }

  const ThreadPoolFunction lent = [](int count, const std::function<void(int)>& work) {
    const std::jthread helper(work, count - 1);
    for (int index = 0; index < count - 1; ++index) {
      work(index);
    }
  };
  for (int turn = 0; callers_left > 0; ++turn) {
    set_num_threads(1 + turn % 3);
    set_thread_pool(turn % 4 == 0 ? lent : nullptr);
    release_cached_memory();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  set_thread_pool(nullptr);
  set_num_threads(0);
}

}  // namespace
}  // namespace stridewise::testing
