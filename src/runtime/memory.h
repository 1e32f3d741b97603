// Aligned memory for tensors, packed weights and scratch.
//
// Faulting in fresh pages costs more than writing them, and malloc hands large blocks straight
// back to the system. So large buffers ask for huge pages, and freed ones are kept for reuse.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace stridewise {

inline constexpr int64_t cache_line_bytes = 64;

/// The most that freed buffers may hold between them.
inline constexpr int64_t max_cached_bytes = int64_t{256} << 20;

/// While one lives, the buffers that this thread makes take no more pages than they need, and go
/// back to the system when they are freed. That suits weights, and what they pass through on their
/// way to being packed: no later buffer is likely to have their sizes.
class TightBuffers {
 public:
  explicit TightBuffers(bool is_wanted = true);
  TightBuffers(const TightBuffers&) = delete;
  TightBuffers& operator=(const TightBuffers&) = delete;
  ~TightBuffers();

 private:
  bool was_tight_;
};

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

  /// Frees the memory without keeping it for reuse, as suits one that has been outgrown.
  void discard();

 private:
  struct Release {
    void operator()(std::byte* block) const noexcept;
    int64_t capacity;
    bool is_tight;
  };

  std::unique_ptr<std::byte, Release> block_;
};

/// Throws if the process could never hold this many bytes.
void check_allocation(int64_t bytes);

/// Gives the system the whole pages among bytes that will never be read again. They stay allocated.
void discard_pages(std::span<const std::byte> bytes);

/// What freed buffers hold at the moment.
int64_t cached_bytes();

}  // namespace stridewise
