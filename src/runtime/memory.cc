#include "runtime/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "runtime/environment.h"
#include "runtime/fork_safe_mutex.h"
#include "stridewise/runtime.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#endif

namespace stridewise {
namespace {

constexpr int64_t huge_page_bytes = int64_t{2} << 20;

// Below this, malloc reuses memory well by itself.
constexpr int64_t smallest_cached_bytes = int64_t{64} << 10;

// Keeps the search for a block short.
constexpr size_t max_cached_blocks = 64;

thread_local bool makes_tight_buffers = false;

struct Block {
  std::byte* data = nullptr;
  int64_t capacity = 0;
  bool is_tight = false;
};

int64_t page_bytes() {
  return sysconf(_SC_PAGESIZE);
}

// Huge pages also spare TLB misses, and being physically contiguous they fill a cache evenly.
bool wants_huge_pages(int64_t bytes) {
  return bytes >= huge_page_bytes / 2;
}

int64_t bytes_to_huge_page(const void* address) {
  return static_cast<int64_t>(-reinterpret_cast<uintptr_t>(address) % huge_page_bytes);
}

// What is left of `capacity` after the last whole huge page gets small ones.
Block map_huge_pages(int64_t capacity) {
  // Map one page too many, then trim both ends to the alignment that huge pages need.
  void* mapping = mmap(nullptr, capacity + huge_page_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    return {};
  }

  const int64_t lead = bytes_to_huge_page(mapping);
  std::byte* data = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) {
    munmap(mapping, lead);
  }
  munmap(data + capacity, huge_page_bytes - lead);
  madvise(data, capacity, MADV_HUGEPAGE);
  return {data, capacity};
}

// Mapped, because malloc would keep the gaps that freed weights leave between packed ones.
Block map_tightly(int64_t bytes) {
  const int64_t capacity = round_up(bytes, page_bytes());
  if (capacity >= huge_page_bytes) {
    return {map_huge_pages(capacity).data, capacity, true};
  }
  void* mapping = mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return {mapping == MAP_FAILED ? nullptr : static_cast<std::byte*>(mapping), capacity, true};
}

Block allocate_block(int64_t bytes) {
  if (makes_tight_buffers && bytes >= smallest_cached_bytes) {
    return map_tightly(bytes);
  }
  if (wants_huge_pages(bytes)) {
    return map_huge_pages(round_up(bytes, huge_page_bytes));
  }
  return {static_cast<std::byte*>(std::aligned_alloc(cache_line_bytes, bytes)), bytes};
}

void free_block(const Block& block) {
  ASAN_UNPOISON_MEMORY_REGION(block.data, block.capacity);
  if (block.is_tight || wants_huge_pages(block.capacity)) {
    munmap(block.data, block.capacity);
  } else {
    std::free(block.data);
  }
}

class BlockCache {
 public:
  BlockCache() { blocks_.reserve(max_cached_blocks); }

  // The most recently freed block that fits, since it is the likeliest to be in a cache still.
  Block take(int64_t bytes) {
    const int64_t largest =
        wants_huge_pages(bytes) ? round_up(bytes + bytes / 4, huge_page_bytes) : bytes + bytes / 4;
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Block& block) {
      return block.capacity >= bytes && block.capacity <= largest;
    });
    if (found == blocks_.rend()) {
      return {};
    }

    const Block block = *found;
    blocks_.erase(std::next(found).base());
    bytes_ -= block.capacity;
    return block;
  }

  void keep(const Block& block) {
    const std::lock_guard lock(mutex_);
    while (blocks_.size() == max_cached_blocks || bytes_ + block.capacity > max_cached_bytes) {
      free_oldest();
    }
    blocks_.push_back(block);
    bytes_ += block.capacity;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    while (!blocks_.empty()) {
      free_oldest();
    }
  }

  int64_t bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  void free_oldest() {
    free_block(blocks_.front());
    bytes_ -= blocks_.front().capacity;
    blocks_.erase(blocks_.begin());
  }

  ForkSafeMutex mutex_;
  std::vector<Block> blocks_;
  int64_t bytes_ = 0;
};

// Never destroyed, since static tensors of the user's may outlive our statics.
BlockCache& cache() {
  static auto* const instance = new BlockCache;
  return *instance;
}

// If one thread forked while another was making the cache, the child would wait for it for ever.
[[gnu::constructor]] void make_cache_on_load() {
  cache();
}

bool is_cacheable(int64_t bytes) {
  return bytes >= smallest_cached_bytes && bytes <= max_cached_bytes;
}

}  // namespace

// The kernel may promise more than it has, and kill the process when the pages are touched.
void check_allocation(int64_t bytes) {
  if (bytes > max_cached_bytes && bytes > available_memory()) {
    fail("cannot allocate ", bytes, " bytes: this process has ", available_memory(),
         " bytes of memory");
  }
}

TightBuffers::TightBuffers(bool is_wanted)
    : was_tight_(std::exchange(makes_tight_buffers, makes_tight_buffers || is_wanted)) {}

TightBuffers::~TightBuffers() {
  makes_tight_buffers = was_tight_;
}

Buffer::Buffer(int64_t bytes) {
  check_allocation(bytes);

  const int64_t rounded = round_up(std::max<int64_t>(bytes, 1), cache_line_bytes);
  Block block = is_cacheable(rounded) && !makes_tight_buffers ? cache().take(rounded) : Block{};
  if (block.data == nullptr) {
    block = allocate_block(rounded);
  }
  if (block.data == nullptr) {
    cache().clear();
    block = allocate_block(rounded);
  }
  if (block.data == nullptr) {
    fail("cannot allocate ", bytes, " bytes: out of memory");
  }

  ASAN_POISON_MEMORY_REGION(block.data, block.capacity);
  ASAN_UNPOISON_MEMORY_REGION(block.data, bytes);
  block_ = {block.data, Release{block.capacity, block.is_tight}};
}

void Buffer::discard() {
  if (const Release release = block_.get_deleter(); block_) {
    free_block({block_.release(), release.capacity, release.is_tight});
  }
}

void Buffer::Release::operator()(std::byte* block) const noexcept {
  if (is_cacheable(capacity) && !is_tight) {
    ASAN_POISON_MEMORY_REGION(block, capacity);
    cache().keep({block, capacity});
  } else {
    free_block({block, capacity, is_tight});
  }
}

void discard_pages(std::span<const std::byte> bytes) {
  const int64_t page = page_bytes();
  const auto lead = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(bytes.data()) % page);
  if (const int64_t pages = (std::ssize(bytes) - lead) / page; pages > 0) {
    madvise(const_cast<std::byte*>(bytes.data()) + lead, pages * page, MADV_DONTNEED);
  }
}

int64_t cached_bytes() {
  return cache().bytes();
}

void release_cached_memory() {
  cache().clear();
}

}  // namespace stridewise
