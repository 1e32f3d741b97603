// Writes JSON. The library never reads any, so a value is nothing but its text.

#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stridewise/dims.h"

namespace stridewise::explain {

class Json {
 public:
  using List = std::vector<Json>;
  using Members = std::vector<std::pair<std::string_view, Json>>;

  Json() = default;
  Json(bool flag) : text_(flag ? "true" : "false") {}

  template <std::integral Integer>
  Json(Integer number) : text_(std::to_string(number)) {}

  /// A count that may exceed 64 bits. It is rounded to a whole number.
  Json(double count);

  /// Valid UTF-8.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view{text}) {}
  Json(const char* text) : Json(std::string_view{text}) {}

  Json(const Dims& dims) : Json(list(List(dims.begin(), dims.end()))) {}

  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  /// Every digit of a number. JSON has no NaN and no infinity, so those are null.
  static Json real(double number);

  static Json list(const List& entries);
  static Json object(const Members& members);

  const std::string& text() const { return text_; }

  /// The text without its line breaks.
  std::string line() const;

 private:
  static Json enclose(char open, const std::vector<std::string>& entries, char close);

  std::string text_ = "null";
};

}  // namespace stridewise::explain
