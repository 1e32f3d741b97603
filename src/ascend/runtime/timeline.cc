#include "ascend/runtime/timeline.h"

#include <algorithm>

namespace stridewise::ascend {

void Point::observe() const {
  stream->observed = std::max(stream->observed, count);

  auto& actions = stream->on_observed;
  while (!actions.empty() && actions.begin()->first <= count) {
    actions.extract(actions.begin()).mapped()();
  }
}

void Point::when_observed(std::function<void()> action) const {
  stream->on_observed.emplace(count, std::move(action));
}

void Milestone::add(const Point& point) {
  if (follows(point)) {
    return;
  }
  std::erase_if(points_, [&](const Point& earlier) {
    return earlier.stream == point.stream || earlier.is_observed();
  });
  points_.push_back(point);
}

void Milestone::add(const Milestone& other) {
  for (const Point& point : other.points_) {
    add(point);
  }
}

bool Milestone::is_reached() const {
  return std::ranges::all_of(points_, &Point::is_reached);
}

void Milestone::observe() const {
  std::ranges::for_each(points_, &Point::observe);
}

bool Milestone::follows(const Point& point) const {
  return point.is_observed() || std::ranges::any_of(points_, [&](const Point& own) {
           return own.stream == point.stream && own.count >= point.count;
         });
}

}  // namespace stridewise::ascend
