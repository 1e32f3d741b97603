// Aligned memory for tensors, packed weights and scratch.
//
// Faulting in fresh pages costs more than writing them, and malloc hands large blocks straight
// back to the system. So large buffers ask for huge pages, and freed ones are kept for reuse.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace stridewise {

inline constexpr int64_t cache_line_bytes = 64;

/// The most that freed buffers may hold between them.
inline constexpr int64_t max_cached_bytes = int64_t{256} << 20;

/// Uninitialised bytes that start on a cache line.
class Buffer {
 public:
  Buffer() = default;

  /// Throws if the memory cannot be had.
  explicit Buffer(int64_t bytes);

  std::byte* data() const { return block_.get(); }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(block_.get());
  }

 private:
  struct Release {
    void operator()(std::byte* block) const noexcept;
    int64_t capacity;
  };

  std::unique_ptr<std::byte, Release> block_;
};

/// Throws if the process could never hold this many bytes.
void check_allocation(int64_t bytes);

/// Asks for huge pages in memory from another allocator, before it is first touched.
void advise_huge_pages(std::byte* start, int64_t bytes);

/// What freed buffers hold at the moment.
int64_t cached_bytes();

}  // namespace stridewise
