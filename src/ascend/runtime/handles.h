// A handle is a number that is never used twice, so a stale or foreign one is always refused.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "ascend/runtime/boundary.h"
#include "ascend/runtime/lock.h"

namespace stridewise::ascend {

inline void* new_handle() {
  static uintptr_t last = 0x1000;
  return reinterpret_cast<void*>(last += 0x10);
}

/// The live objects of a type, which names itself in `T::noun`.
template <class T>
std::map<void*, std::shared_ptr<T>>& handles() {
  return immortal<std::map<void*, std::shared_ptr<T>>>();
}

template <class T>
void* add_handle(std::shared_ptr<T> object) {
  return handles<T>().emplace(new_handle(), std::move(object)).first->first;
}

template <class T>
std::shared_ptr<T> find_handle(void* handle) {
  const auto found = handles<T>().find(handle);
  if (found == handles<T>().end()) {
    fail_with(ACL_ERROR_RT_INVALID_HANDLE, "the ", T::noun,
              handle == nullptr ? " is null" : " has been released, or was never created");
  }
  return found->second;
}

template <class T>
std::shared_ptr<T> remove_handle(void* handle) {
  std::shared_ptr<T> object = find_handle<T>(handle);
  handles<T>().erase(handle);
  return object;
}

}  // namespace stridewise::ascend
