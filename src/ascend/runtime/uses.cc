#include "ascend/runtime/uses.h"

#include <utility>

#include "ascend/runtime/checking.h"

namespace stridewise::ascend {
namespace {

bool no_longer_matters(const Milestone& done) {
  return is_checking() ? done.is_observed() : done.is_reached();
}

bool is_implied(const Milestone& done, const Milestone& later) {
  return no_longer_matters(done) || done.first_after(later) == nullptr;
}

}  // namespace

void Uses::split_at(uintptr_t address) {
  const auto next = stretches_.lower_bound(address);
  if (next != stretches_.begin() && std::prev(next)->second.end > address) {
    Stretch& cut = std::prev(next)->second;
    stretches_.emplace_hint(next, address, Stretch{std::exchange(cut.end, address), cut.done});
  }
}

// Only when their number has doubled, which makes it cheap on average.
void Uses::forget_finished() {
  if (stretches_.size() > 2 * size_after_forgetting_) {
    std::erase_if(stretches_,
                  [](const auto& entry) { return no_longer_matters(entry.second.done); });
    size_after_forgetting_ = stretches_.size();
  }
}

void Uses::add(const Extent& extent, const Milestone& done, const Milestone& before) {
  forget_finished();
  split_at(extent.begin);
  split_at(extent.end);

  // From `start` on, no use but the new one has been found to matter.
  uintptr_t start = extent.begin;
  auto next = stretches_.lower_bound(start);
  const auto claim_up_to = [&](uintptr_t end) {
    if (start < end) {
      stretches_.emplace_hint(next, start, Stretch{end, done});
    }
  };
  while (next != stretches_.end() && next->first < extent.end) {
    if (is_implied(next->second.done, before)) {
      next = stretches_.erase(next);
    } else {
      claim_up_to(next->first);
      next->second.done.add(done);
      start = (next++)->second.end;
    }
  }
  claim_up_to(extent.end);

  if (is_implied(all_done_, before)) {
    all_done_ = {};
  }
  all_done_.add(done);
}

void Uses::visit(const Extent& extent,
                 FunctionRef<void(const Extent&, const Milestone&)> visitor) const {
  auto next = stretches_.upper_bound(extent.begin);
  if (next != stretches_.begin() && std::prev(next)->second.end > extent.begin) {
    --next;
  }
  for (; next != stretches_.end() && next->first < extent.end; ++next) {
    visitor({next->first, next->second.end}, next->second.done);
  }
}

const Point* Uses::first_after(const Milestone& now, const Extent& extent) const {
  const Point* found = nullptr;
  if (all_done_.first_after(now) != nullptr) {
    visit(extent, [&](const Extent& /*stretch*/, const Milestone& done) {
      found = found != nullptr ? found : done.first_after(now);
    });
  }
  return found;
}

Milestone Uses::end_of(const Extent& extent) const {
  Milestone end;
  if (!all_done_.is_reached()) {
    visit(extent, [&](const Extent& /*stretch*/, const Milestone& done) { end.add(done); });
  }
  return end;
}

}  // namespace stridewise::ascend
