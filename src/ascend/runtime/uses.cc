#include "ascend/runtime/uses.h"

#include <algorithm>

#include "ascend/runtime/checking.h"

namespace stridewise::ascend {

void Uses::add(Use use) {
  const bool needs_observing = is_checking();
  std::erase_if(uses_, [&](const Use& old) {
    const bool is_repeated = old.point.stream == use.point.stream && old.extent == use.extent &&
                             old.writes == use.writes;
    return is_repeated || (needs_observing ? old.point.is_observed() : old.point.is_reached());
  });
  uses_.push_back(std::move(use));
}

const Use* Uses::find(const Extent& extent, FunctionRef<bool(const Use&)> matches) const {
  const auto found = std::find_if(uses_.rbegin(), uses_.rend(), [&](const Use& use) {
    return use.extent.overlaps(extent) && matches(use);
  });
  return found != uses_.rend() ? &*found : nullptr;
}

Milestone Uses::end_of(const Extent& extent, bool only_writes) const {
  Milestone end;
  for (const Use& use : uses_) {
    if (use.extent.overlaps(extent) && (use.writes || !only_writes)) {
      end.add(use.point);
    }
  }
  return end;
}

}  // namespace stridewise::ascend
