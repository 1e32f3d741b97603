// Which queued work touches which bytes.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ascend/runtime/timeline.h"
#include "runtime/function_ref.h"

namespace stridewise::ascend {

/// The client's addresses from `begin` up to, but not including, `end`.
struct Extent {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool overlaps(const Extent& other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Extent&) const = default;
};

struct Use {
  Extent extent;
  bool writes = false;
  Point point;
  std::string call;

  /// Whether checked mode keeps the host out of these pinned bytes until `point` is observed.
  bool is_hidden = false;
};

class Uses {
 public:
  /// Also forgets the uses that no longer matter.
  void add(Use use);

  /// The latest use of any part of `extent` that `matches`, or null.
  const Use* find(const Extent& extent, FunctionRef<bool(const Use&)> matches) const;

  /// After every use of `extent`, or only every write.
  Milestone end_of(const Extent& extent, bool only_writes) const;

  auto begin() const { return uses_.begin(); }
  auto end() const { return uses_.end(); }

 private:
  std::vector<Use> uses_;
};

}  // namespace stridewise::ascend
