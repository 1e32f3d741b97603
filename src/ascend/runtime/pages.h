// A range of addresses from the operating system. Pages cost nothing until they are touched.

#pragma once

#include <cstddef>
#include <cstdint>

namespace stridewise::ascend {

inline constexpr size_t huge_page_bytes = size_t{2} << 20;

size_t page_bytes();

/// Throws for a size that no address space could hold, so that sums of the results cannot wrap.
size_t round_size(size_t size, size_t multiple);

enum class Backing : uint8_t {
  /// Only addresses, which fault when touched.
  none,
  exclusive,
  /// Memory that `show` can put at further addresses.
  shareable,
};

/// Offsets and sizes are multiples of `page_bytes`.
class Pages {
 public:
  Pages(size_t size, Backing backing, size_t alignment = 1);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  /// Makes part of this range a second view of `source`, whose memory lasts as long as any view.
  void show(size_t offset, size_t size, const Pages& source, size_t source_offset);

  /// Leaves part of this range with no backing.
  void clear(size_t offset, size_t size);

  void set_accessible(size_t offset, size_t size, bool is_accessible);

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace stridewise::ascend
