// The tables through which kernels find their lines and the steps of their depth.

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "stridewise/dims.h"

namespace stridewise {

/// Never changes, so plans can share one.
class OffsetTable {
 public:
  using value_type = int64_t;
  using const_iterator = const int64_t*;

  OffsetTable() = default;
  explicit OffsetTable(std::vector<int64_t> offsets);

  const int64_t* data() const { return entries_.get(); }
  int64_t size() const { return size_; }
  int64_t operator[](int64_t index) const { return data()[index]; }
  const int64_t* begin() const { return data(); }
  const int64_t* end() const { return data() + size_; }

  /// Whether each entry is one more than the last.
  bool is_contiguous() const;

 private:
  friend OffsetTable even_offsets(int64_t count, int64_t stride);

  std::shared_ptr<const int64_t> entries_;
  int64_t size_ = 0;
  bool is_even_ = false;
};

/// 0, `stride`, and so on. A longer table serves as well, so a new size rarely builds one.
OffsetTable even_offsets(int64_t count, int64_t stride);

/// The offset of each index of the first `rank` axes of `extents`, in row-major order.
OffsetTable offset_table(const Dims& extents, const Dims& strides, int rank);

/// Adds a faster axis to a list of offsets: each entry becomes `count`, the `i`th of them
/// `offset(i)` further on.
template <class Offset>
void refine(std::vector<int64_t>& table, int64_t count, const Offset& offset) {
  std::vector<int64_t> refined(table.size() * count);
  for (int64_t index = 0; index < count; ++index) {
    refined[index] = offset(index);
  }
  // The first entry's come last, since they hold the steps until then.
  for (int64_t entry = std::ssize(table) - 1; entry >= 0; --entry) {
    const int64_t base = table[entry];
    for (int64_t index = 0; index < count; ++index) {
      refined[entry * count + index] = base + refined[index];
    }
  }
  table = std::move(refined);
}

}  // namespace stridewise
