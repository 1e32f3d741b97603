#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/fail.h"
#include "stridewise/tensor.h"

namespace stridewise::graph {

using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;

/// A node's settings by name. An attribute that names an element type holds a `DType`.
class Attributes {
 public:
  using Attribute = std::variant<int64_t, float, std::string, Integers, Floats, Tensor, DType>;

  bool has(std::string_view name) const { return entries_.contains(name); }
  void set(const std::string& name, Attribute value) {
    entries_.insert_or_assign(name, std::move(value));
  }
  void erase(const std::string& name) { entries_.erase(name); }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  /// Throws if the attribute is there with another type.
  template <class T>
  std::optional<T> find(std::string_view name) const {
    const auto entry = entries_.find(name);
    if (entry == entries_.end()) {
      return std::nullopt;
    }
    if (!std::holds_alternative<T>(entry->second)) {
      fail("attribute '", name, "' has the wrong type");
    }
    return std::get<T>(entry->second);
  }

  template <class T>
  T get(std::string_view name, const std::type_identity_t<T>& fallback) const {
    return find<T>(name).value_or(fallback);
  }

  /// Throws if the attribute is missing.
  template <class T>
  T get(std::string_view name) const {
    if (!has(name)) {
      fail("attribute '", name, "' is missing");
    }
    return *find<T>(name);
  }

 private:
  std::map<std::string, Attribute, std::less<>> entries_;
};

}  // namespace stridewise::graph
