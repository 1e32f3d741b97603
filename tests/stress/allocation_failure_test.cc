// Makes each allocation of a call fail in turn, and with it all that follow.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <limits>
#include <new>
#include <optional>
#include <string_view>

#include "stress/workload.h"
#include "support/checks.h"

namespace {

constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();
std::atomic<int64_t> allocations_left = unlimited;
std::atomic<int64_t> buffers_left = unlimited;

bool may_allocate_buffer() {
  return allocations_left-- > 0 && buffers_left-- > 0;
}

}  // namespace

void* operator new(size_t bytes) {
  if (allocations_left-- <= 0) {
    throw std::bad_alloc();
  }
  return std::malloc(bytes);
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocations_left-- > 0 ? std::malloc(bytes) : nullptr;
}

void operator delete(void* block) noexcept {
  std::free(block);
}

void operator delete(void* block, size_t /*bytes*/) noexcept {
  std::free(block);
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

decltype(aligned_alloc) __real_aligned_alloc;
decltype(mmap) __real_mmap;

void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return may_allocate_buffer() ? __real_aligned_alloc(alignment, bytes) : nullptr;
}

void* __wrap_mmap(void* address, size_t bytes, int protection, int flags, int file, off_t offset) {
  return may_allocate_buffer() ? __real_mmap(address, bytes, protection, flags, file, offset)
                               : MAP_FAILED;
}
}
// NOLINTEND(readability-identifier-naming)

namespace stridewise::testing {
namespace {

// Whether `body` got through on so many allocations.
template <class Body>
bool succeeds_with(std::atomic<int64_t>& left, int64_t allowance, const Body& body) {
  release_cached_memory();
  left = allowance;
  try {
    body();
  } catch (const std::bad_alloc&) {
    left = unlimited;
    EXPECT_EQ(&left, &allocations_left);
    return false;
  } catch (const Error& error) {
    left = unlimited;
    EXPECT_THAT(error.what(), ::testing::HasSubstr("out of memory"));
    return false;
  }
  left = unlimited;
  return true;
}

class AllocationFailure : public ::testing::TestWithParam<int> {};

TEST_P(AllocationFailure, ThrowsAndLeavesTheSameObjectsUsable) {
  for (std::atomic<int64_t>* left : {&allocations_left, &buffers_left}) {
    bool has_succeeded = false;
    int64_t allowance = 0;
    for (; !has_succeeded; ++allowance) {
      const Workload workload;
      bool is_right = true;
      has_succeeded =
          succeeds_with(*left, allowance, [&] { is_right = workload.call(GetParam(), 40); });
      ASSERT_TRUE(is_right) << "with " << allowance << " allocations";
      ASSERT_TRUE(workload.call(GetParam(), 40)) << "after " << allowance << " allocations";
    }
    EXPECT_GT(allowance, 1);
  }
}

// The last kind is a refusal.
INSTANTIATE_TEST_SUITE_P(, AllocationFailure, ::testing::Range(0, Workload::kinds - 1));

TEST(AllocationFailureWhileBuilding, Throws) {
  std::optional<Workload> workload;
  int64_t allowance = 0;
  while (!succeeds_with(allocations_left, allowance, [&] { workload.emplace(); })) {
    ++allowance;
  }
  EXPECT_GT(allowance, 1);
  for (int kind = 0; kind < Workload::kinds; ++kind) {
    EXPECT_TRUE(workload->call(kind, 9));
  }
}

// Winograd meets the infinity only after it has begun to write, and then packs for plain sums.
TEST(AllocationFailureInARepair, Throws) {
  const Tensor x = Tensor::full({1, 64, 28, 28}, 1);
  x.set({0, 0, 27, 27}, std::numeric_limits<float>::infinity());
  const Conv layer(learned_looking_ones(64, 64));
  const Tensor out = Tensor::empty(layer.output_shape(x.shape()));

  int64_t allowance = 0;
  while (!succeeds_with(allocations_left, allowance, [&] { layer.run_into(out, x); })) {
    ++allowance;
  }
  EXPECT_NEAR(out.at({0, 0, 25, 24}).as<float>(), 64 * 9, 0.1);
  EXPECT_EQ(out.at({0, 0, 25, 25}).as<float>(), std::numeric_limits<float>::infinity());
}

}  // namespace
}  // namespace stridewise::testing
