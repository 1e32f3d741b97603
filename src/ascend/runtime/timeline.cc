#include "ascend/runtime/timeline.h"

#include <algorithm>
#include <array>
#include <optional>

namespace stridewise::ascend {

void Tally::raise_to(int64_t count) {
  count_ = std::max(count_, count);
  while (!actions_.empty() && actions_.begin()->first <= count) {
    actions_.extract(actions_.begin()).mapped()();
  }
}

void Tally::at(int64_t count, std::function<void()> action) {
  actions_.emplace(count, std::move(action));
}

Progress::Progress() {
  static uint64_t streams = 0;
  stream_number = streams++;
}

// A leaf has a point. At depth `bit`, any other node divides the streams by that bit.
struct Milestone::Node {
  std::optional<Point> point{};
  std::array<Milestone, 2> halves{};

  // What has been found true of both halves stays true, and is not looked into again.
  bool is_reached = false;
  bool is_observed = false;
};

Milestone::Milestone(Point point) : root_(std::make_shared<Node>(Node{std::move(point)})) {}

bool Milestone::is_known_observed() const {
  return !root_ || (root_->point ? root_->point->is_observed() : root_->is_observed);
}

Milestone Milestone::half(int bit, uint64_t side) const {
  if (!root_->point) {
    return root_->halves[side];
  }
  return (root_->point->stream->stream_number >> bit & 1) == side ? *this : Milestone();
}

// Observed points are dropped on the way, since everything follows them.
Milestone Milestone::merged(const Milestone& other, int bit) const {
  if (is_known_observed()) {
    return other;
  }
  if (other.is_known_observed() || root_ == other.root_) {
    return *this;
  }
  const std::optional<Point>& own = root_->point;
  if (const auto& theirs = other.root_->point; own && theirs && own->stream == theirs->stream) {
    return own->count >= theirs->count ? *this : other;
  }

  const Milestone even = half(bit, 0).merged(other.half(bit, 0), bit + 1);
  const Milestone odd = half(bit, 1).merged(other.half(bit, 1), bit + 1);
  for (const Milestone* given : {this, &other}) {
    if (const auto& [first, second] = given->root_->halves;
        first.root_ == even.root_ && second.root_ == odd.root_) {
      return *given;
    }
  }
  Milestone both;
  both.root_ = std::make_shared<Node>(Node{.halves = {even, odd}});
  return both;
}

void Milestone::add(const Milestone& other) {
  *this = merged(other, 0);
}

bool Milestone::is_reached() const {
  if (!root_ || root_->point) {
    return !root_ || root_->point->is_reached();
  }
  root_->is_reached =
      root_->is_reached || std::ranges::all_of(root_->halves, &Milestone::is_reached);
  return root_->is_reached;
}

void Milestone::observe() const {
  if (is_known_observed()) {
    return;
  }
  if (root_->point) {
    return root_->point->observe();
  }
  std::ranges::for_each(root_->halves, &Milestone::observe);
  root_->is_observed = true;
}

bool Milestone::follows(const Point& point) const {
  const Node* node = root_.get();
  for (uint64_t bits = point.stream->stream_number; node != nullptr && !node->point; bits >>= 1) {
    node = node->halves[bits & 1].root_.get();
  }
  return point.is_observed() || (node != nullptr && node->point->stream == point.stream &&
                                 node->point->count >= point.count);
}

const Point* Milestone::first_after(const Milestone& now) const {
  if (is_known_observed()) {
    return nullptr;
  }
  if (root_->point) {
    return now.follows(*root_->point) ? nullptr : &*root_->point;
  }

  for (const Milestone& part : root_->halves) {
    if (const Point* point = part.first_after(now)) {
      return point;
    }
  }
  root_->is_observed = std::ranges::all_of(root_->halves, &Milestone::is_known_observed);
  return nullptr;
}

}  // namespace stridewise::ascend
