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
#include <string>

namespace stridewise::ascend {

/// A number of a stream's tasks that only grows, and what is to happen as it does.
class Tally {
 public:
  int64_t count() const { return count_; }
  void raise_to(int64_t count);

  /// For a count that is still to come.
  void at(int64_t count, std::function<void()> action);

 private:
  int64_t count_ = 0;
  std::multimap<int64_t, std::function<void()>> actions_;
};

/// How far one stream has got. It outlives the stream.
struct Progress {
  Progress();

  uint64_t stream_number;
  Tally reached;
  Tally observed;
};

/// The moment after a stream's first `count` tasks, of which `call` queued the last.
struct Point {
  std::shared_ptr<Progress> stream;
  int64_t count = 0;
  std::string call = {};

  bool is_reached() const { return stream->reached.count() >= count; }
  bool is_observed() const { return stream->observed.count() >= count; }
  void observe() const { stream->observed.raise_to(count); }
};

/// The moment after a point on each of some streams: a vector clock.
///
/// A stream that waits for an event takes over the event's whole clock, so a chain of streams would
/// need quadratic room for lists of points. These lie in a binary trie on the streams' numbers
/// instead. Its nodes never change, so clocks share them, and merging two visits only what differs.
class Milestone {
 public:
  Milestone() = default;
  explicit Milestone(Point point);

  void add(const Milestone& other);

  bool is_reached() const;
  bool is_observed() const { return first_after({}) == nullptr; }
  void observe() const;

  /// Whether `point` is certain to come no later than this.
  bool follows(const Point& point) const;

  /// One of its points that `now` does not follow, or null.
  const Point* first_after(const Milestone& now) const;

 private:
  struct Node;

  bool is_known_observed() const;
  Milestone half(int bit, uint64_t side) const;
  Milestone merged(const Milestone& other, int bit) const;

  std::shared_ptr<Node> root_;
};

}  // namespace stridewise::ascend
