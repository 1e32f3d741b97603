// Each mistake that checked mode reports. tests/ascend/operators has those of executors.

#include <sys/mman.h>

#include "fixture.h"

namespace stridewise::ascend {
namespace {

using AclChecked = Device;

[[gnu::constructor]] void turn_checking_on() {
  setenv("STRIDEWISE_CHECK", "1", 1);
}

/// The call must fail, and say each of `parts` both on standard error and in its message.
void reported(const std::function<aclError()>& call, const std::vector<std::string>& parts) {
  testing::internal::CaptureStderr();
  const aclError status = call();
  const std::string output = testing::internal::GetCapturedStderr();

  EXPECT_EQ(output, concatenate("stridewise: ", aclGetRecentErrMsg(), "\n"));
  for (const std::string& part : parts) {
    refused(status, ACL_ERROR_INVALID_PARAM, part);
  }
}

uint8_t touch(const volatile uint8_t* pointer) {
  return *pointer;
}

aclError copy_to_host(const void* source) {
  uint8_t host = 0;
  return aclrtMemcpy(&host, 1, source, 1, ACL_MEMCPY_DEVICE_TO_HOST);
}

TEST_F(AclChecked, HostAccessToDeviceMemory) {
  uint8_t* bytes = upload(Bytes(24));
  EXPECT_DEATH(
      touch(bytes + 5),
      "host access to device memory: .* byte 5 of allocation .*24 bytes.*aclrtMalloc on device 0");
  EXPECT_DEATH(bytes[0] = 1, "host access to device memory");

  const Pool pool;
  ok(pool.map(0, pool.first));
  EXPECT_DEATH(touch(pool.base), "host access to device memory: .*aclrtReserveMemAddress");
}

TEST_F(AclChecked, OtherFaultsStillKill) {
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_DEATH(touch(static_cast<uint8_t*>(page)), "^$|AddressSanitizer");
  munmap(page, 1);
}

TEST_F(AclChecked, HostPointerGivenToAnOperator) {
  uint8_t host = 0;
  uint8_t* pinned = pinned_memory(8);
  reported([&] { return increment(&host, stream); },
           {"increment: host pointer given to an operator: self is in host memory"});
  reported([&] { return increment(pinned, stream); }, {"host pointer", "aclrtMallocHost"});
  ok(increment(nullptr, stream, 0, -1));
  ok(aclrtFreeHost(pinned));
}

TEST_F(AclChecked, RangeThatLeavesItsAllocation) {
  uint8_t* bytes = upload(Bytes(24));
  reported([&] { return increment(bytes + 4, stream, 0, 20); },
           {"increment: out of bounds: self reaches bytes 4 to 24 of allocation", "24 bytes"});
  reported([&] { return increment(bytes + 4, stream, -5, 0); }, {"bytes -1 to 4"});
  reported([&] { return copy_to_host(bytes + 24); }, {"aclrtMemcpy: out of bounds: source"});
  reported([&] { return aclrtMemsetAsync(bytes, 99, 1, 25, stream); }, {"destination"});

  ok(increment(bytes + 4, stream, -4, 19));
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(download(bytes, 24), Bytes(24, 1));
}

TEST_F(AclChecked, RangeThatLeavesItsMappings) {
  const Pool pool;
  uint8_t* seam = pool.base + pool.granule;
  ok(pool.map(0, pool.first));
  reported([&] { return increment(seam, stream, -1, 0); }, {"not all mapped"});

  ok(pool.map(1, pool.second));
  ok(increment(seam, stream, -1, 0));
  reported([&] { return aclrtUnmapMem(seam); }, {"aclrtUnmapMem: use after free"});
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(download(seam - 1, 3), (Bytes{1, 1, 0}));

  ok(aclrtUnmapMem(seam));
  reported([&] { return copy_to_host(seam); }, {"not all mapped"});
}

TEST_F(AclChecked, UseAfterFree) {
  uint8_t* bytes = unowned_memory(24);
  ok(increment(bytes, stream));
  reported([&] { return aclrtFree(bytes); }, {"aclrtFree: use after free", "in use by increment"});
  ok(aclrtSynchronizeStream(stream));
  ok(aclrtFree(bytes));

  EXPECT_NE(upload(Bytes(24)), bytes);
  reported([&] { return increment(bytes, stream); }, {"increment: use after free", "24 bytes"});
  reported([&] { return copy_to_host(bytes); }, {"aclrtMemcpy: use after free: source"});
  reported([&] { return aclrtFree(bytes); }, {"freed already"});

  uint8_t* pinned = pinned_memory(8);
  ok(aclrtFreeHost(pinned));
  EXPECT_DEATH(touch(pinned), "use after free: .*aclrtMallocHost");
}

TEST_F(AclChecked, WrongCopyDirection) {
  uint8_t* bytes = upload({1, 2});
  uint8_t host = 0;
  reported([&] { return aclrtMemcpy(&host, 1, bytes, 1, ACL_MEMCPY_HOST_TO_DEVICE); },
           {"aclrtMemcpy: wrong copy direction: ACL_MEMCPY_HOST_TO_DEVICE from allocation"});
  reported(
      [&] { return aclrtMemcpyAsync(bytes, 1, &host, 1, ACL_MEMCPY_DEVICE_TO_DEVICE, stream); },
      {"aclrtMemcpyAsync: wrong copy direction", "from host memory"});
  EXPECT_EQ(host, 0);

  ok(aclrtMemcpy(bytes, 1, bytes + 1, 1, ACL_MEMCPY_DEVICE_TO_DEVICE));
  ok(aclrtMemcpy(&host, 1, bytes, 1, ACL_MEMCPY_DEFAULT));
  EXPECT_EQ(host, 2);
}

TEST_F(AclChecked, CopyingAResultBeforeSynchronisingEvenIfItIsReady) {
  uint8_t* bytes = upload({1, 1});
  const auto expect_report = [&] {
    reported([&] { return copy_to_host(bytes); },
             {"aclrtMemcpy: result read before synchronising", "which increment writes"});
  };

  std::atomic<bool> may_start = false;
  std::atomic<bool> has_finished = false;
  queue_work(stream, [&] { wait_for(may_start); });
  ok(increment(bytes, stream));
  queue_work(stream, [&] { has_finished = true; });
  expect_report();

  may_start = true;
  wait_for(has_finished);
  ok(aclrtSynchronizeStream(other));
  expect_report();
  ok(copy_to_host(bytes + 1));

  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(download(bytes, 2), (Bytes{2, 1}));
}

TEST_F(AclChecked, AnEventSynchronisesOnlyWhatCameBefore) {
  uint8_t* bytes = upload({1, 1});
  ok(increment(bytes, stream));
  ok(aclrtRecordEvent(event, stream));
  ok(increment(bytes + 1, stream));

  reported([&] { return increment(bytes, other); }, {"before synchronising", "another stream"});
  ok(aclrtStreamWaitEvent(other, event));
  ok(increment(bytes, other));
  ok(aclrtSynchronizeStream(other));
  EXPECT_EQ(download(bytes, 1), Bytes{3});
  reported([&] { return copy_to_host(bytes + 1); }, {"before synchronising"});
}

TEST_F(AclChecked, ReadingPinnedMemoryBeforeSynchronising) {
  uint8_t* pinned = pinned_memory(2);
  ok(aclrtMemcpyAsync(pinned, 2, upload({1, 2}), 2, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  EXPECT_DEATH(touch(pinned + 1), "result read before synchronising: .*aclrtMemcpyAsync writes");
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(touch(pinned + 1), 2);

  // The rest of a page stays the host's.
  ok(aclrtMemcpyAsync(pinned, 1, upload({3}), 1, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  EXPECT_EQ(touch(pinned + 1), 2);
  ok(aclrtSynchronizeStream(stream));
  ok(aclrtFreeHost(pinned));
}

TEST_F(AclChecked, LeaksAreOnlyAWarning) {
  const auto leave = [] {
    unowned_memory(100);
    static uint8_t* const freed_late = unowned_memory(200);
    std::atexit([] { ok(aclrtFree(freed_late)); });
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0),
              "^stridewise: warning: leak: allocation 1 .100 bytes[^\n]* never freed\n$");
}

TEST_F(AclChecked, SlicesOfOneAllocationAreOrderedApart) {
  constexpr int slices = 300;
  uint8_t* bytes = upload(Bytes(2 * slices));
  for (int slice = 0; slice < slices; ++slice) {
    ok(increment(bytes, stream, 2 * slice, 2 * slice));
  }
  ok(increment(bytes, other, 301, 301));
  reported([&] { return increment(bytes, other, 299, 301); }, {"another stream"});
  ok(aclrtSynchronizeDevice());
}

TEST_F(AclChecked, OrderPassesAlongAChainOfEvents) {
  uint8_t* bytes = upload({0});
  std::vector<aclrtStream> chain(40);
  for (aclrtStream& link : chain) {
    ok(aclrtCreateStream(&link));
    ok(aclrtStreamWaitEvent(link, event));
    ok(increment(bytes, link));
    ok(aclrtRecordEvent(event, link));
  }
  reported([&] { return increment(bytes, chain[20]); }, {"another stream"});
  ok(aclrtSynchronizeStream(chain.back()));
  EXPECT_EQ(download(bytes, 1), Bytes{40});
}

TEST_F(AclChecked, ReplayOfMemoryThatWasFreed) {
  uint8_t* bytes = unowned_memory(1);
  aclmdlRI recording = nullptr;
  ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  ok(increment(bytes, stream));
  ok(aclmdlRICaptureEnd(stream, &recording));
  ok(aclrtFree(bytes));
  reported([&] { return aclmdlRIExecuteAsync(recording, stream); }, {"increment", "after free"});
  ok(aclmdlRIDestroy(recording));
}

}  // namespace
}  // namespace stridewise::ascend
