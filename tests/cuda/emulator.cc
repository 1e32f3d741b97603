#include "cuda/emulator.h"

#include <array>
#include <cstring>
#include <new>
#include <utility>

#include "core/fail.h"
#include "cuda/backend.h"
#include "cuda/pad_thread.h"
#include "cuda/stream.h"

namespace stridewise {
namespace {

constexpr std::align_val_t allocation_alignment{256};

struct Allocation {
  Device device;
  uintptr_t end;
};

using CountsBySize = std::array<int64_t, cuda::chunk_bytes + 1>;

std::map<uintptr_t, Allocation> allocations;
testing::EmulatedWork work;
CountsBySize load_counts;
CountsBySize store_counts;

void require_present(Device device) {
  if (device.index() >= testing::emulated_gpu_count) {
    fail(device, " cannot be used: invalid device ordinal");
  }
}

std::map<int, int64_t> take(CountsBySize& counts) {
  std::map<int, int64_t> taken;
  for (int bytes = 1; bytes <= cuda::chunk_bytes; ++bytes) {
    if (counts[bytes] > 0) {
      taken[bytes] = std::exchange(counts[bytes], 0);
    }
  }
  return taken;
}

}  // namespace

testing::EmulatedWork testing::take_emulated_work() {
  work.loads = take(load_counts);
  work.stores = take(store_counts);
  return std::exchange(work, {});
}

int cuda_device_count() {
  return testing::emulated_gpu_count;
}

namespace cuda {

void observe(Access access, const std::byte* address, int bytes) {
  if ((reinterpret_cast<uintptr_t>(address) & (bytes - 1)) != 0) {
    fail("misaligned access of ", bytes, " bytes");
  }
  ++(access == Access::load ? load_counts : store_counts)[bytes];
}

std::shared_ptr<std::byte> allocate(Device device, int64_t bytes) {
  require_present(device);
  auto* memory = static_cast<std::byte*>(operator new(bytes, allocation_alignment));
  const auto start = reinterpret_cast<uintptr_t>(memory);
  allocations.emplace(start, Allocation{device, start + bytes});

  return {memory, [start](std::byte* freed) {
            allocations.erase(start);
            operator delete(freed, allocation_alignment);
          }};
}

bool owns(Device device, const void* address) {
  require_present(device);
  const auto number = reinterpret_cast<uintptr_t>(address);
  const auto next = allocations.upper_bound(number);
  return next != allocations.begin() && std::prev(next)->second.device == device &&
         number < std::prev(next)->second.end;
}

void copy_bytes(Device /*device*/, void* destination, const void* source, int64_t bytes) {
  work.copies.push_back(current_stream());
  std::memcpy(destination, source, bytes);
}

void launch(Device /*device*/, const AnyPadJob& any_job) {
  work.launches.push_back(current_stream());

  // Last to first, so that a thread that wrote beyond its chunk would spoil work already done.
  with_pad_thread(any_job, []<class Thread, class Index>(Thread, const PadJob<Index>& job) {
    for (uint32_t block = job.block_count; block > 0; --block) {
      for (uint32_t thread = threads_per_block; thread > 0; --thread) {
        Thread::run(job, block - 1, thread - 1);
      }
    }
  });
}

void wait(Device /*device*/) {
  ++work.waits;
}

}  // namespace cuda
}  // namespace stridewise
