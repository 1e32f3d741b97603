#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "ascend/runtime/boundary.h"
#include "ascend/runtime/launch.h"

namespace stridewise::ascend {

using Bytes = std::vector<uint8_t>;

inline void ok(aclError status) {
  EXPECT_EQ(status, ACL_SUCCESS) << aclGetRecentErrMsg();
}

inline void expect_part(const std::string& text, const std::string& part) {
  EXPECT_NE(text.find(part), std::string::npos) << "no '" << part << "' in: " << text;
}

inline void refused(aclError status, aclError expected, const std::string& cause) {
  EXPECT_EQ(status, expected) << cause;
  expect_part(aclGetRecentErrMsg(), cause);
}

inline void wait_for(const std::atomic<bool>& flag) {
  while (!flag) {
    usleep(100);
  }
}

/// Holds a stream inside a host function until it is opened.
class Gate {
 public:
  explicit Gate(aclrtStream stream) {
    ok(aclrtLaunchHostFunc(stream, hold, this));
    wait_for(has_entered_);
  }

  ~Gate() { open(); }

  void open() {
    is_open_ = true;
    wait_for(has_left_);
  }

 private:
  static void hold(void* argument) {
    Gate& gate = *static_cast<Gate*>(argument);
    gate.has_entered_ = true;
    wait_for(gate.is_open_);
    gate.has_left_ = true;
  }

  std::atomic<bool> has_entered_ = false;
  std::atomic<bool> is_open_ = false;
  std::atomic<bool> has_left_ = false;
};

/// Queues work that touches no memory.
inline void queue_work(aclrtStream stream, std::function<void()> work) {
  Launch("work", stream).submit(std::move(work));
}

/// Two streams and an event on device 0, and memory that is freed after the test.
class Device : public testing::Test {
 protected:
  void SetUp() override {
    // A forked child could not use the runtime, so death tests start afresh.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    ok(aclrtSetDevice(0));
    ok(aclrtCreateStream(&stream));
    ok(aclrtCreateStream(&other));
    ok(aclrtCreateEvent(&event));
  }

  void TearDown() override {
    ok(aclrtDestroyEvent(event));
    ok(aclrtResetDevice(0));
    for (void* pointer : allocations_) {
      ok(aclrtFree(pointer));
    }
  }

  static uint8_t* unowned_memory(size_t size) {
    void* pointer = nullptr;
    ok(aclrtMalloc(&pointer, size, ACL_MEM_MALLOC_HUGE_FIRST));
    return static_cast<uint8_t*>(pointer);
  }

  static uint8_t* pinned_memory(size_t size) {
    void* pointer = nullptr;
    ok(aclrtMallocHost(&pointer, size));
    return static_cast<uint8_t*>(pointer);
  }

  uint8_t* upload(const Bytes& bytes) {
    uint8_t* pointer = allocations_.emplace_back(unowned_memory(bytes.size()));
    ok(aclrtMemcpy(pointer, bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));
    return pointer;
  }

  static Bytes download(const void* pointer, size_t size) {
    Bytes bytes(size);
    ok(aclrtMemcpy(bytes.data(), size, pointer, size, ACL_MEMCPY_DEVICE_TO_HOST));
    return bytes;
  }

  /// An operator, queued as the real ones are. It adds 1 to bytes `lowest` to `highest`.
  static aclError increment(void* pointer, aclrtStream queue, int lowest = 0, int highest = 0) {
    return guard("increment", ACL_ERROR_INVALID_PARAM, [&] {
      Launch launch("increment", queue);
      auto* bytes = static_cast<uint8_t*>(
          launch.address({pointer, lowest, highest, Access::read_and_write, "self"}));
      launch.submit([=] {
        for (int index = lowest; index <= highest; ++index) {
          ++bytes[index];
        }
      });
    });
  }

  aclrtStream stream = nullptr;
  aclrtStream other = nullptr;
  aclrtEvent event = nullptr;

 private:
  std::vector<uint8_t*> allocations_;
};

/// Reserved addresses, four granules long, and two granules of physical memory.
struct Pool {
  Pool() {
    aclrtPhysicalMemProp properties = {};
    properties.location.type = ACL_MEM_LOCATION_TYPE_DEVICE;
    ok(aclrtMemGetAllocationGranularity(&properties, ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED,
                                        &granule));
    void* pointer = nullptr;
    ok(aclrtReserveMemAddress(&pointer, 4 * granule, 0, nullptr, 1));
    base = static_cast<uint8_t*>(pointer);
    ok(aclrtMallocPhysical(&first, granule, &properties, 0));
    ok(aclrtMallocPhysical(&second, granule, &properties, 0));
  }

  ~Pool() {
    ok(aclrtFreePhysical(first));
    ok(aclrtFreePhysical(second));
    ok(aclrtReleaseMemAddress(base));
  }

  aclError map(size_t index, aclrtDrvMemHandle memory) const {
    return aclrtMapMem(base + index * granule, granule, 0, memory, 0);
  }

  size_t granule = 0;
  uint8_t* base = nullptr;
  aclrtDrvMemHandle first = nullptr;
  aclrtDrvMemHandle second = nullptr;
};

}  // namespace stridewise::ascend
