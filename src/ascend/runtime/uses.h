// Which queued work touches which bytes.

#pragma once

#include <cstdint>
#include <map>

#include "ascend/runtime/timeline.h"
#include "runtime/function_ref.h"

namespace stridewise::ascend {

/// The client's addresses from `begin` up to, but not including, `end`.
struct Extent {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool overlaps(const Extent& other) const { return begin < other.end && other.begin < end; }
};

/// Uses of one kind, such as reads. A use replaces those of the same bytes that it follows, since
/// whatever comes after it comes after them. So each costs about as much however many went before.
class Uses {
 public:
  /// The work that ends at `done` uses `extent`, and comes after all of `before`.
  void add(const Extent& extent, const Milestone& done, const Milestone& before);

  /// The end of a use of any part of `extent` that `now` does not follow, or null.
  const Point* first_after(const Milestone& now, const Extent& extent) const;

  /// After every use of `extent`.
  Milestone end_of(const Extent& extent) const;

  /// Visits each stretch of bytes that overlaps `extent`, with the end of its uses.
  void visit(const Extent& extent,
             FunctionRef<void(const Extent&, const Milestone&)> visitor) const;

 private:
  struct Stretch {
    uintptr_t end;
    Milestone done;
  };

  void split_at(uintptr_t address);
  void forget_finished();

  std::map<uintptr_t, Stretch> stretches_;  // By their first bytes. No two overlap.
  Milestone all_done_;
  size_t size_after_forgetting_ = 0;
};

struct MemoryUses {
  Milestone end_of(const Extent& extent) const {
    Milestone end = reads.end_of(extent);
    end.add(writes.end_of(extent));
    return end;
  }

  Uses reads;
  Uses writes;
};

}  // namespace stridewise::ascend
