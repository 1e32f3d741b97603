#include "runtime/memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <mutex>
#include <thread>
#include <vector>

#include "core/refuses.h"
#include "runtime/environment.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/processes.h"
#include "stridewise/runtime.h"
#include "stridewise/tensor.h"

namespace stridewise {
namespace {

constexpr int64_t kibibyte = 1 << 10;
constexpr int64_t mebibyte = 1 << 20;

class Memory : public testing::Test {
 protected:
  void SetUp() override { release_cached_memory(); }
};

void allocate_and_free(int count, int64_t bytes) {
  std::vector<Buffer> buffers(count);
  std::generate(buffers.begin(), buffers.end(), [&] { return Buffer(bytes); });
}

TEST_F(Memory, BuffersAreAlignedAndWritableToTheirEnds) {
  for (const int64_t around : {int64_t{1}, 64 * kibibyte, mebibyte, 2 * mebibyte}) {
    for (const int64_t bytes : {around - 1, around, around + 1}) {
      const Buffer buffer(bytes);
      ASSERT_NE(buffer.data(), nullptr);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % cache_line_bytes, 0U);
      std::memset(buffer.data(), 1, bytes);
    }
  }
}

TEST_F(Memory, AFreedBufferServesTheNextOfItsSize) {
  for (const int64_t bytes : {128 * kibibyte, 8 * mebibyte}) {
    release_cached_memory();
    const std::byte* freed = Buffer(bytes).data();
    EXPECT_EQ(cached_bytes(), bytes);

    const Buffer larger(bytes + 1);
    const Buffer much_smaller(bytes / 2);
    EXPECT_EQ(cached_bytes(), bytes);

    const Buffer similar(bytes - 100);
    EXPECT_EQ(similar.data(), freed);
    EXPECT_EQ(cached_bytes(), 0);
  }
}

TEST_F(Memory, TightAndDiscardedBuffersBypassTheCache) {
  allocate_and_free(1, 8 * mebibyte);
  for (const int64_t bytes : {64 * kibibyte, mebibyte + 1, 8 * mebibyte - 1}) {
    const TightBuffers tight;
    const TightBuffers inner(/*is_wanted=*/false);
    const Buffer buffer(bytes);
    std::memset(buffer.data(), 1, bytes);
    EXPECT_EQ(cached_bytes(), 8 * mebibyte);
  }
  EXPECT_EQ(cached_bytes(), 8 * mebibyte);

  Buffer outgrown(8 * mebibyte);
  outgrown.discard();
  EXPECT_EQ(outgrown.data(), nullptr);
  EXPECT_EQ(cached_bytes(), 0);
}

TEST_F(Memory, TheCacheIsCapped) {
  allocate_and_free(10, 32 * mebibyte);
  EXPECT_EQ(cached_bytes(), max_cached_bytes);

  release_cached_memory();
  EXPECT_EQ(cached_bytes(), 0);

  allocate_and_free(1, max_cached_bytes + 1);
  allocate_and_free(1, 100);
  EXPECT_EQ(cached_bytes(), 0);

  allocate_and_free(200, 64 * kibibyte);
  EXPECT_EQ(cached_bytes(), 64 * (64 * kibibyte));
}

TEST_F(Memory, ThreadsNeverShareABuffer) {
  std::vector<std::jthread> threads(4);
  for (size_t owner = 0; owner < threads.size(); ++owner) {
    threads[owner] = std::jthread([owner] {
      for (int round = 0; round < 200; ++round) {
        const Buffer buffer(64 * kibibyte);
        *buffer.as<size_t>() = owner;
        std::this_thread::yield();
        ASSERT_EQ(*buffer.as<size_t>(), owner);
      }
    });
  }
}

TEST_F(Memory, RefusesMoreThanThereIs) {
  for (const int64_t bytes : {available_memory() + 1, std::numeric_limits<int64_t>::max()}) {
    EXPECT_TRUE(refuses([&] { const Buffer buffer(bytes); }, "bytes of memory"));
  }
  EXPECT_TRUE(refuses(
      [] {
        Tensor::empty({1 << 25, 1 << 25});
      },
      "[33554432, 33554432] of float32 is too large"));
  EXPECT_TRUE(refuses([] { Tensor::empty({1 << 30, 1 << 30, 4}); }, "overflows"));
}

TEST(ForkSafeMutex, IsNeverInheritedLocked) {
  ForkSafeMutex mutex;
  std::atomic<bool> was_locked = false;
  bool finished = false;
  const std::jthread holder([&] {
    const std::lock_guard lock(mutex);
    was_locked = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    finished = true;
  });

  ASSERT_TRUE(eventually([&] { return was_locked.load(); }));
  EXPECT_TRUE(holds_in_child([&] {
    const std::lock_guard lock(mutex);
    return finished;
  }));
}

TEST_F(Memory, ATensorsViewsShareItsStorageAndKeepItAlive) {
  {
    const Tensor column = [] {
      const Tensor whole = Tensor::empty({mebibyte}, DType::uint8);
      whole.set({1}, 7);
      return whole.reshape({-1, 2}).permute({1, 0}).slice(0, {1, 2});
    }();
    EXPECT_EQ(column.at({0, 0}).as<int>(), 7);
    EXPECT_EQ(cached_bytes(), 0);
  }
  EXPECT_GE(cached_bytes(), mebibyte);
}

TEST_F(Memory, ReadOnlyViewsKeepATemporaryTensorAlive) {
  {
    const View repeated = Tensor::full({mebibyte}, 7, DType::uint8).broadcast_to({2, mebibyte});
    const View sliced = Tensor::full({mebibyte}, 8, DType::uint8).slice(0, {.start = 5});
    EXPECT_EQ(repeated.permute({1, 0}).at({9, 1}).as<int>(), 7);
    EXPECT_EQ(sliced.as_strided({2, 2}, {3, 1}, 1).at({1, 1}).as<int>(), 8);
    EXPECT_EQ(cached_bytes(), 0);
  }
  EXPECT_GE(cached_bytes(), 2 * mebibyte);
}

TEST(Tensor, IsMadeInAnyLayoutAndSize) {
  EXPECT_EQ(to_string(Tensor::of<int>({1, 2, 3, 4}).reshape({2, 2})), "[[1, 2], [3, 4]]");
  EXPECT_EQ(to_string(Tensor::empty({2, 3, 4}, DType::int8, Layout::channels_last).strides()),
            "[12, 1, 3]");
  EXPECT_EQ(Tensor::empty({3, 0}, DType::float4_e2m1).size(), 0);
  EXPECT_EQ(Tensor::empty({}).size(), 1);
}

TEST_F(Memory, ATensorsSpareHalfByteIsZero) {
  constexpr int64_t bytes = 64 * kibibyte;
  std::memset(Buffer(bytes).data(), 0xFF, bytes);

  const Tensor tensor = Tensor::empty({2 * bytes - 1}, DType::float4_e2m1);
  tensor.set({2 * bytes - 2}, 6);
  EXPECT_EQ(tensor.storage().back(), std::byte{0x07});
}

}  // namespace
}  // namespace stridewise
