#include "core/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <vector>

#include "core/arithmetic.h"
#include "core/shape.h"

namespace stridewise {
namespace {

// Both questions come down to one: can multiples of some steps, each within a bound, add up to a
// target?
class BoundedSum {
 public:
  // The sum may fall short by up to `slack`. As a step of 1, that would hide every common divisor.
  explicit BoundedSum(int64_t slack = 0) : slack_(slack), terms_{{.total = slack}} {}

  // Allows `step` to be taken from 0 to `most` times.
  void allow(int64_t step, int64_t most) {
    if (step != 0 && most != 0) {
      bounds_[std::abs(step)] += most;
    }
  }

  bool may_reach(int64_t target) {
    for (const auto& [step, most] : bounds_) {
      const Term smaller = terms_.back();
      terms_.push_back({step, most, smaller.total + step * most, std::gcd(smaller.divisor, step)});
    }
    return search(terms_.size() - 1, target);
  }

 private:
  struct Term {
    int64_t step = 0;
    int64_t most = 0;
    int64_t total =
        0;  // The most that this term and the smaller ones can add up to, with the slack.
    int64_t divisor = 0;  // Without the slack, their sum is a multiple of this.
  };

  // Tries the largest step first: in ordinary layouts that leaves one or two candidates a level.
  bool search(size_t index, int64_t target) {
    const Term& term = terms_[index];
    if ((target >= 0 && target <= slack_) || --budget_ < 0) {
      return true;
    }
    if (target < 0 || target > term.total || target % term.divisor > slack_) {
      return false;
    }

    const int64_t fewest =
        divide_up(std::max<int64_t>(target - terms_[index - 1].total, 0), term.step);
    for (int64_t times = std::min(term.most, target / term.step); times >= fewest; --times) {
      if (search(index - 1, target - times * term.step)) {
        return true;
      }
    }
    return false;
  }

  int64_t slack_;
  std::map<int64_t, int64_t> bounds_;
  std::vector<Term> terms_;
  int64_t budget_ = 10'000'000;
};

// The first and last bits that a view's elements occupy, as addresses.
std::pair<Wide, Wide> bit_range(const View& view) {
  const int bits = element_bits(view.dtype());
  const Reach reach = reach_of(view.shape(), view.strides());
  const Wide origin =
      Wide{reinterpret_cast<uintptr_t>(view.storage().data())} * 8 + Wide{view.offset()} * bits;
  return {origin + Wide{reach.lowest} * bits, origin + (Wide{reach.highest} + 1) * bits - 1};
}

using Pair = std::pair<size_t, size_t>;

// From the first to the last bit of a view, or of one of its elements.
struct Extent {
  std::pair<Wide, Wide> bits;
  size_t view;
};

// Goes up through memory, and offers `stops` each two extents that meet, unless both are only read.
template <class Stops>
std::optional<Pair> sweep(std::vector<Extent> extents, size_t first_written, const Stops& stops) {
  std::ranges::sort(extents, {}, &Extent::bits);
  std::vector<Extent> read;
  std::vector<Extent> written;
  for (const Extent& next : extents) {
    const bool is_written = next.view >= first_written;
    for (std::vector<Extent>* open : {&written, &read}) {
      if (open == &read && !is_written) {
        continue;
      }
      std::erase_if(*open, [&](const Extent& old) { return old.bits.second < next.bits.first; });
      for (const Extent& old : *open) {
        if (old.view != next.view && stops(old.view, next.view)) {
          return std::minmax(old.view, next.view);
        }
      }
    }
    (is_written ? written : read).push_back(next);
  }
  return std::nullopt;
}

}  // namespace

bool overlaps_itself(const View& view) {
  if (view.size() == 0) {
    return false;
  }

  PerAxis<std::pair<int64_t, int64_t>> axes;  // Stride and last index, shortest stride first.
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape()[axis] > 1) {
      axes.push_back({std::abs(view.strides()[axis]), view.shape()[axis] - 1});
    }
  }
  std::sort(axes.begin(), axes.end());

  // Two colliding indices differ by at least 1 on some axis, and the shorter axes, each moving
  // either way, make up for it.
  int64_t shorter_reach = 0;
  for (int axis = 0; axis < axes.size(); ++axis) {
    const auto [stride, last] = axes[axis];
    if (stride <= shorter_reach) {
      BoundedSum sum;
      sum.allow(stride, last - 1);
      for (int shorter = 0; shorter < axis; ++shorter) {
        sum.allow(axes[shorter].first, 2 * axes[shorter].second);
      }
      if (sum.may_reach(shorter_reach - stride)) {
        return true;
      }
    }
    shorter_reach += stride * last;
  }
  return false;
}

bool overlap(const View& first, const View& second) {
  if (first.size() == 0 || second.size() == 0 || first.device() != second.device()) {
    return false;
  }

  const auto [first_start, first_end] = bit_range(first);
  const auto [second_start, second_end] = bit_range(second);
  if (first_end < second_start || second_end < first_start) {
    return false;
  }

  // Walk up from the start of one view and down from the end of the other, and try to meet. Any
  // bit of either element will do.
  BoundedSum sum(element_bits(first.dtype()) - 1 + element_bits(second.dtype()) - 1);
  for (const View* view : {&first, &second}) {
    const int bits = element_bits(view->dtype());
    for (int axis = 0; axis < view->rank(); ++axis) {
      if (view->shape()[axis] > 1) {
        sum.allow(view->strides()[axis] * bits, view->shape()[axis] - 1);
      }
    }
  }
  return sum.may_reach(static_cast<int64_t>(second_end - first_start));
}

std::optional<Pair> find_overlap(std::span<const View* const> views, size_t first_written) {
  std::vector<Extent> extents;
  Wide elements = 0;
  for (size_t index = 0; index < views.size(); ++index) {
    if (views[index]->size() > 0) {
      extents.push_back({bit_range(*views[index]), index});
      elements += views[index]->size();
    }
  }

  // Views that interleave, as the columns of a matrix do, all meet each other. Once that has cost
  // as much as visiting their elements would, those are swept instead.
  Wide budget = elements;
  const std::optional<Pair> found = sweep(extents, first_written, [&](size_t one, size_t other) {
    return --budget < 0 || overlap(*views[one], *views[other]);
  });
  if (budget >= 0) {
    return found;
  }

  extents.clear();
  for (size_t index = 0; index < views.size(); ++index) {
    const View& view = *views[index];
    for_each_index(view.shape(), [&](const Dims& place) {
      extents.push_back({bit_range(view.as_strided({}, {}, view.offset_of(place))), index});
    });
  }
  return sweep(std::move(extents), first_written, [](size_t, size_t) { return true; });
}

}  // namespace stridewise
