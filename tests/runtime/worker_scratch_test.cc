#include "runtime/worker_scratch.h"

#include <gtest/gtest.h>

#include "runtime/memory.h"

namespace stridewise::testing {
namespace {

TEST(WorkerScratch, SharesAreAlignedAndAPageApartAndEndWithinTheWhole) {
  for (const int64_t bytes_each : {1, 64, 1000, 70'001}) {
    const WorkerScratch workers(3, bytes_each);
    const Buffer scratch(workers.bytes());
    const auto start = [&](int worker) {
      return workers.share(scratch.data(), worker) - scratch.data();
    };

    EXPECT_EQ(start(0), 0);
    for (const int worker : {1, 2}) {
      EXPECT_EQ(start(worker) % cache_line_bytes, 0);
      EXPECT_GE(start(worker), start(worker - 1) + bytes_each + 4096);
    }
    EXPECT_LE(start(2) + bytes_each, workers.bytes());
  }
}

TEST(WorkerScratch, WastesLittle) {
  EXPECT_EQ(WorkerScratch(1, 1000).bytes(), 1024);
  EXPECT_EQ(WorkerScratch(8, 0).bytes(), 0);
  EXPECT_EQ(WorkerScratch(0, 1000).bytes(), 0);
  EXPECT_EQ(WorkerScratch(2, 4 << 20).bytes(), (8 << 20) + (64 << 10));
}

}  // namespace
}  // namespace stridewise::testing
