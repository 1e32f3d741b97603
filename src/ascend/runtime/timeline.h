// The order of queued work.
//
// Work is *reached* once it has run, and *observed* once the host has been told so, by a
// synchronisation, a query or a callback. Checked mode asks only about the second, which does not
// depend on how fast the streams happen to be.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace stridewise::ascend {

/// How far one stream has got, in tasks. It outlives the stream.
struct Progress {
  int64_t reached = 0;
  int64_t observed = 0;
  std::multimap<int64_t, std::function<void()>> on_observed;
};

/// The moment after a stream's first `count` tasks.
struct Point {
  std::shared_ptr<Progress> stream;
  int64_t count = 0;

  bool is_reached() const { return stream->reached >= count; }
  bool is_observed() const { return stream->observed >= count; }

  void observe() const;
  void when_observed(std::function<void()> action) const;
};

/// The moment after a point on each of some streams: a vector clock.
class Milestone {
 public:
  void add(const Point& point);
  void add(const Milestone& other);

  bool is_reached() const;
  void observe() const;

  /// Whether `point` is certain to come no later than this.
  bool follows(const Point& point) const;

 private:
  std::vector<Point> points_;
};

}  // namespace stridewise::ascend
