#include "ascend/runtime/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "ascend/runtime/boundary.h"
#include "core/arithmetic.h"

namespace stridewise::ascend {

namespace {

constexpr size_t address_space_bytes = size_t{1} << 56;

std::byte* check_mapping(void* address, size_t size) {
  if (address == MAP_FAILED) {
    fail_with(ACL_ERROR_RT_MEMORY_ALLOCATION, "the host cannot map ", size,
              " bytes: ", std::generic_category().message(errno));
  }
  return static_cast<std::byte*>(address);
}

std::byte* map_pages(std::byte* place, size_t size, Backing backing) {
  const int protection = backing == Backing::none ? PROT_NONE : PROT_READ | PROT_WRITE;
  const int flags = MAP_ANONYMOUS | MAP_NORESERVE | (place != nullptr ? MAP_FIXED : 0) |
                    (backing == Backing::shareable ? MAP_SHARED : MAP_PRIVATE);
  return check_mapping(mmap(place, size, protection, flags, -1, 0), size);
}

}  // namespace

size_t page_bytes() {
  return sysconf(_SC_PAGESIZE);
}

size_t round_size(size_t size, size_t multiple) {
  if (std::max(size, multiple) > address_space_bytes) {
    fail_with(ACL_ERROR_RT_MEMORY_ALLOCATION, std::max(size, multiple),
              " bytes are more than the address space holds");
  }
  return round_up(static_cast<int64_t>(size), static_cast<int64_t>(multiple));
}

Pages::Pages(size_t size, Backing backing, size_t alignment) : size_(size) {
  // Operators run faster on huge pages.
  const bool is_huge = backing == Backing::exclusive && size >= huge_page_bytes;
  alignment = round_size(alignment, is_huge ? huge_page_bytes : page_bytes());

  // Takes enough to find an aligned range inside, and gives back both ends.
  const size_t surplus = alignment - page_bytes();
  std::byte* const start = map_pages(nullptr, size + surplus, backing);
  const size_t head = -reinterpret_cast<uintptr_t>(start) % alignment;
  data_ = start + head;
  if (head > 0) {
    munmap(start, head);
  }
  if (head < surplus) {
    munmap(data_ + size, surplus - head);
  }

  if (is_huge) {
    madvise(data_, size_, MADV_HUGEPAGE);
  }
}

Pages::~Pages() {
  munmap(data_, size_);
}

void Pages::show(size_t offset, size_t size, const Pages& source, size_t source_offset) {
  // An old size of zero makes a second view, and unlike memfd_create needs no file descriptor.
  const int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
  check_mapping(mremap(source.data_ + source_offset, 0, size, flags, data_ + offset), size);
}

void Pages::clear(size_t offset, size_t size) {
  map_pages(data_ + offset, size, Backing::none);
}

void Pages::set_accessible(size_t offset, size_t size, bool is_accessible) {
  mprotect(data_ + offset, size, is_accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

}  // namespace stridewise::ascend
