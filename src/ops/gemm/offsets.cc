#include "ops/gemm/offsets.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "core/arithmetic.h"
#include "runtime/fork_safe_mutex.h"

namespace stridewise {
namespace {

// The longest table that some plan holds for each stride. Strides that collide replace each other.
class EvenTables {
 public:
  std::shared_ptr<const int64_t> get(int64_t count, int64_t stride) {
    constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    Slot& slot = slots_[static_cast<uint64_t>(stride) * golden_ratio >> (64 - slot_bits)];

    const std::lock_guard lock(mutex_);
    std::shared_ptr<const int64_t> table = slot.table.lock();
    if (table == nullptr || slot.stride != stride || slot.count < count) {
      const uint64_t length = std::bit_ceil(static_cast<uint64_t>(count));
      const auto entries = std::make_shared<std::vector<int64_t>>(length);
      for (uint64_t index = 0; index < length; ++index) {
        // Only the first `count` are sure not to overflow.
        (*entries)[index] = static_cast<int64_t>(index * static_cast<uint64_t>(stride));
      }
      table = {entries, entries->data()};
      slot = {stride, std::ssize(*entries), table};
    }
    return table;
  }

 private:
  static constexpr int slot_bits = 9;

  struct Slot {
    int64_t stride = 0;
    int64_t count = 0;
    std::weak_ptr<const int64_t> table;
  };

  ForkSafeMutex mutex_;
  std::array<Slot, 1 << slot_bits> slots_;
};

// Never destroyed, since static objects of the user's may outlive ours.
EvenTables& even_tables() {
  static auto* const tables = new EvenTables;
  return *tables;
}

// If one thread forked while another was making them, the child would wait for them for ever.
[[gnu::constructor]] void make_tables_on_load() {
  even_tables();
}

}  // namespace

OffsetTable::OffsetTable(std::vector<int64_t> offsets) : size_(std::ssize(offsets)) {
  const auto owner = std::make_shared<const std::vector<int64_t>>(std::move(offsets));
  entries_ = {owner, owner->data()};
}

bool OffsetTable::is_contiguous() const {
  const int64_t* const last = is_even_ ? begin() + std::min<int64_t>(size_, 2) : end();
  const auto has_gap = [](int64_t first, int64_t second) { return second != first + 1; };
  return std::adjacent_find(begin(), last, has_gap) == last;
}

OffsetTable even_offsets(int64_t count, int64_t stride) {
  OffsetTable table;
  table.entries_ = even_tables().get(count, count > 1 ? stride : 1);
  table.size_ = count;
  table.is_even_ = true;
  return table;
}

OffsetTable offset_table(const Dims& extents, const Dims& strides, int rank) {
  // The inner axes are one, for as long as each steps over all of the next.
  int64_t count = 1;
  int64_t stride = 0;
  for (; rank > 0; --rank) {
    const int axis = rank - 1;
    if (count == 1) {
      stride = strides[axis];
    } else if (extents[axis] > 1 && strides[axis] != Wide{stride} * count) {
      break;
    }
    count *= extents[axis];
  }
  if (rank == 0) {
    return even_offsets(count, stride);
  }

  std::vector<int64_t> table = {0};
  for (int axis = 0; axis < rank; ++axis) {
    refine(table, extents[axis], [&](int64_t index) { return index * strides[axis]; });
  }
  refine(table, count, [&](int64_t index) { return index * stride; });
  return OffsetTable(std::move(table));
}

}  // namespace stridewise
