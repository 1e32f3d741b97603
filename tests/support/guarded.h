// Storage that touches unmapped pages, so that a stray read or write crashes the test.

#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

#include "core/arithmetic.h"

namespace stridewise::testing {

class GuardedBytes {
 public:
  /// The bytes end at an unmapped page or, without `at_end`, start at one. Untouched pages cost
  /// nothing.
  GuardedBytes(int64_t count, bool at_end) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    const int64_t usable = round_up(count, page);
    const int64_t total = usable + 2 * page;
    void* start =
        mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
      throw std::bad_alloc();
    }
    mapping_.reset(start, [total](void* address) { munmap(address, total); });

    std::byte* first = static_cast<std::byte*>(start) + page;
    mprotect(first, usable, PROT_READ | PROT_WRITE);
    bytes_ = std::span(at_end ? first + usable - count : first, count);
  }

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace stridewise::testing
