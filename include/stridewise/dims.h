#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <vector>

#include "stridewise/error.h"
#include "stridewise/export.h"

namespace stridewise {

/// The most axes that a tensor can have.
inline constexpr int max_rank = 8;

/// A list with one entry per axis. It holds its entries inline and never allocates.
template <class T>
class PerAxis {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  PerAxis() = default;
  PerAxis(std::initializer_list<T> entries) : PerAxis(entries.begin(), entries.end()) {}
  PerAxis(const std::vector<T>& entries) : PerAxis(entries.begin(), entries.end()) {}

  /// A list of one, so that `.strides = 2` needs no braces.
  template <std::integral Integer>
  PerAxis(Integer entry) {
    push_back(static_cast<T>(entry));
  }

  template <std::forward_iterator Iterator>
  PerAxis(Iterator first, Iterator last) {
    require_room(std::distance(first, last));
    std::for_each(first, last,
                  [this](const auto& entry) { entries_[size_++] = static_cast<T>(entry); });
  }

  static PerAxis repeated(int count, const T& entry) {
    require_room(count);
    PerAxis list;
    while (list.size_ < count) {
      list.entries_[list.size_++] = entry;
    }
    return list;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }

  T& operator[](int axis) { return entries_[axis]; }
  const T& operator[](int axis) const { return entries_[axis]; }
  T& back() { return entries_[size_ - 1]; }
  const T& back() const { return entries_[size_ - 1]; }

  T* begin() { return entries_.data(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return entries_.data(); }
  const T* end() const { return begin() + size_; }

  void push_back(const T& entry) {
    require_room(size_ + 1);
    entries_[size_++] = entry;
  }

  void pop_back() { --size_; }

  friend bool operator==(const PerAxis& left, const PerAxis& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end());
  }

 private:
  static void require_room(int64_t count) {
    if (count > max_rank) {
      throw Error("a tensor has at most " + std::to_string(max_rank) + " axes, got " +
                  std::to_string(count));
    }
  }

  std::array<T, max_rank> entries_{};
  int size_ = 0;
};

/// A shape, a list of strides or an index.
using Dims = PerAxis<int64_t>;

/// As in "[1, 3, 224, 224]".
STRIDEWISE_API std::string to_string(const Dims& dims);

}  // namespace stridewise
