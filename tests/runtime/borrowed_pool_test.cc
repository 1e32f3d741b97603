#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <memory>
#include <thread>
#include <vector>

#include "runtime/parallel.h"
#include "stridewise/conv.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

using Work = std::function<void(int)>;

void on_new_threads(int count, const Work& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back(work, index);
  }
}

bool runs_each_task_once(int threads) {
  std::vector<int> runs(1000);
  parallel_for(std::ssize(runs), threads, [&](int64_t task, int) { ++runs[task]; });
  return std::ranges::count(runs, 1) == std::ssize(runs);
}

class BorrowedPool : public testing::Test {
  void TearDown() override {
    set_thread_pool(nullptr);
    set_num_threads(0);
  }
};

TEST_F(BorrowedPool, RunsAConvolutionUntilItIsTakenBack) {
  std::vector<int> counts;
  set_num_threads(3);
  set_thread_pool([&](int count, const Work& work) {
    counts.push_back(count);
    on_new_threads(count, work);
  });

  const Tensor x = Tensor::full({1, 32, 40, 40}, 1, DType::float32);
  const Conv layer(Tensor::full({64, 32, 3, 3}, 2, DType::float32), std::nullopt, {.strict = true});
  const Tensor y = layer(x);
  const auto* values = static_cast<const float*>(y.data());
  EXPECT_EQ(std::count(values, values + y.size(), 2 * 32 * 9), 64 * 38 * 38);
  ASSERT_FALSE(counts.empty());
  EXPECT_EQ(std::ranges::max(counts), 3);

  counts.clear();
  set_thread_pool(nullptr);
  layer(x);
  EXPECT_TRUE(counts.empty());
}

TEST_F(BorrowedPool, AScopeLendsItsPoolToOneThreadForAWhile) {
  int entries = 0;
  const ThreadPoolFunction pool = [&](int count, const Work& work) {
    ++entries;
    on_new_threads(count, work);
  };
  {
    const ThreadPoolScope scope(pool);
    EXPECT_TRUE(runs_each_task_once(4));
    std::jthread([] { EXPECT_TRUE(runs_each_task_once(4)); }).join();
  }
  EXPECT_TRUE(runs_each_task_once(4));
  EXPECT_EQ(entries, 1);
}

TEST_F(BorrowedPool, MayRunItsWorkInTurnOrNotAtAll) {
  set_thread_pool([](int count, const Work& work) {
    while (count > 0) {
      work(--count);
    }
  });
  EXPECT_TRUE(runs_each_task_once(4));

  set_thread_pool([](int, const Work&) {});
  EXPECT_TRUE(runs_each_task_once(4));
}

TEST_F(BorrowedPool, IsNotEnteredFromItsOwnThreads) {
  std::atomic<int> entries = 0;
  std::atomic<int> inner_jobs_done = 0;
  set_thread_pool([&](int count, const Work& work) {
    ++entries;
    on_new_threads(count, work);
  });

  parallel_for(4, 4, [&](int64_t, int) { inner_jobs_done += runs_each_task_once(4) ? 1 : 0; });
  EXPECT_EQ(inner_jobs_done, 4);
  EXPECT_EQ(entries, 1);
}

TEST_F(BorrowedPool, ItsThreadsBorrowTheCallersRoundingMode) {
  int mode_afterwards = -1;
  set_thread_pool([&](int, const Work& work) {
    std::jthread([&] {
      std::fesetround(FE_DOWNWARD);
      work(1);
      const volatile float one = 1;
      mode_afterwards = one + 1e-10F == 1 && one - 1e-10F < 1 ? FE_DOWNWARD : -1;
    }).join();
  });

  float sum = 0;
  std::fesetround(FE_UPWARD);
  parallel_for(2, 2, [&](int64_t, int) {
    const volatile float one = 1;
    sum = one + 1e-10F;
  });
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(sum, 1);
  EXPECT_EQ(mode_afterwards, FE_DOWNWARD);
}

TEST_F(BorrowedPool, OutlivesACallDuringWhichItIsReplaced) {
  auto state = std::make_shared<int>();
  const std::weak_ptr<int> watcher = state;
  set_thread_pool([&watcher, state = std::move(state)](int count, const Work& work) {
    set_thread_pool(nullptr);
    EXPECT_FALSE(watcher.expired());
    on_new_threads(count, work);
  });

  EXPECT_TRUE(runs_each_task_once(2));
  EXPECT_TRUE(watcher.expired());
}

}  // namespace
}  // namespace stridewise
