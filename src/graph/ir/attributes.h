// A front end gives a node's settings by name. Compiling has the operator's row read them, once,
// into a struct of its own.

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
#include "core/names.h"
#include "stridewise/tensor.h"

namespace stridewise::graph {

using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;
using Words = std::vector<std::string>;

/// An attribute that names an element type holds a `DType`.
class Attributes {
 public:
  using Attribute =
      std::variant<int64_t, float, std::string, Integers, Floats, Words, Tensor, DType>;

  Attributes() = default;
  Attributes(std::initializer_list<std::pair<const std::string, Attribute>> entries)
      : entries_(entries) {}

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

/// One value of an attribute that holds a word.
template <class Value>
struct Choice {
  std::string_view name;
  Value value;
};

/// Notes each name that a row asks for, so that no list of them has to be kept beside the code that
/// reads them. A row therefore asks for all its attributes, whatever the others hold.
class AttributeReader {
 public:
  struct Asked {
    std::string_view name;
    bool is_extension = false;
  };

  /// Without attributes this only takes notes, and nothing is required.
  explicit AttributeReader(const Attributes* given = nullptr) : given_(given) {}

  template <class T>
  std::optional<T> find(std::string_view name) {
    ignore(name);
    return given_ != nullptr ? given_->find<T>(name) : std::nullopt;
  }

  template <class T>
  T get(std::string_view name, const std::type_identity_t<T>& fallback) {
    return find<T>(name).value_or(fallback);
  }

  template <class T>
  T require(std::string_view name) {
    ignore(name);
    return given_ != nullptr ? given_->get<T>(name) : T();
  }

  bool flag(std::string_view name, bool fallback = false) {
    return get<int64_t>(name, fallback) != 0;
  }

  /// The first is the default.
  template <class Value, size_t Count>
  Value choose(std::string_view name, const Choice<Value> (&choices)[Count]) {
    const std::optional<std::string> word = find<std::string>(name);
    return word ? find_by_name(choices, *word, name).value : choices[0].value;
  }

  /// One that ONNX lacks, and that no file may give.
  template <class T>
  std::optional<T> extension(std::string_view name) {
    const std::optional<T> value = find<T>(name);
    asked_.back().is_extension = true;
    return value;
  }

  /// Accepts one that makes no difference to the result.
  void ignore(std::string_view name) { asked_.push_back({name}); }

  const std::vector<Asked>& asked() const { return asked_; }

 private:
  const Attributes* given_;
  std::vector<Asked> asked_;
};

}  // namespace stridewise::graph
