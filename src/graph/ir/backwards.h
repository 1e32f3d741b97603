#pragma once

namespace stridewise::graph {

/// Lets a range-based loop run from last to first, without the compile time of `<ranges>`.
template <class List>
struct Backwards {
  explicit Backwards(const List& entries) : list(entries) {}

  auto begin() const { return list.rbegin(); }
  auto end() const { return list.rend(); }

  const List& list;
};

}  // namespace stridewise::graph
