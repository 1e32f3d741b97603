#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/fork_safe_mutex.h"

namespace stridewise {

/// Keeps the few values that were used last, for any number of threads. A value that is dropped
/// lives on while somebody holds it.
template <class Key, class Value>
class RecentCache {
 public:
  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  /// The value for `key`, from `make()` if there is none. That runs outside the lock, so threads
  /// that miss together each make one, and all but the first are thrown away.
  ///
  /// `key` may be anything that compares with a `Key` and converts to one, so that a hit need not
  /// allocate.
  template <class Make, class Query = Key>
  std::shared_ptr<const Value> get(const Query& key, const Make& make) {
    // Declared before the locks, so that it is destroyed outside them.
    std::shared_ptr<const Value> dropped;
    {
      const std::lock_guard lock(mutex_);
      if (bring_to_front(key)) {
        return entries_.front().second;
      }
      dropped = make_room();
    }

    // The new value then takes the old one's memory, while freeing has left that in cache.
    dropped = nullptr;
    const std::shared_ptr<const Value> made = make();

    const std::lock_guard lock(mutex_);
    if (!bring_to_front(key)) {
      dropped = make_room();
      entries_.emplace(entries_.begin(), key, made);
    }
    return entries_.front().second;
  }

  size_t size() {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

 private:
  std::shared_ptr<const Value> make_room() {
    if (entries_.size() < capacity_) {
      return nullptr;
    }
    std::shared_ptr<const Value> oldest = std::move(entries_.back().second);
    entries_.pop_back();
    return oldest;
  }

  template <class Query>
  bool bring_to_front(const Query& key) {
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const auto& entry) { return entry.first == key; });
    if (found == entries_.end()) {
      return false;
    }
    std::rotate(entries_.begin(), found, found + 1);
    return true;
  }

  size_t capacity_;
  ForkSafeMutex mutex_;
  std::vector<std::pair<Key, std::shared_ptr<const Value>>> entries_;
};

}  // namespace stridewise
