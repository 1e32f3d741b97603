#include "explain/json.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>

namespace stridewise::explain {

Json::Json(double count) {
  std::array<char, std::numeric_limits<double>::max_exponent10 + 2> digits{};
  text_ = {digits.data(),
           std::to_chars(digits.begin(), digits.end(), count, std::chars_format::fixed, 0).ptr};
}

Json::Json(std::string_view text) : text_("\"") {
  constexpr std::string_view digits = "0123456789abcdef";
  for (const char letter : text) {
    if (const auto byte = static_cast<uint8_t>(letter); byte < ' ') {
      text_ += {'\\', 'u', '0', '0', digits[byte / 16], digits[byte % 16]};
    } else if (letter == '"' || letter == '\\') {
      text_ += {'\\', letter};
    } else {
      text_ += letter;
    }
  }
  text_ += '"';
}

Json Json::real(double number) {
  // Its shortest form could be 1e+06, which many readers do not take for an integer.
  if (number == std::trunc(number) && std::abs(number) < 0x1p53) {
    return {number};
  }

  Json result;
  if (std::isfinite(number)) {
    std::array<char, 32> digits{};
    result.text_ = {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
  }
  return result;
}

Json Json::list(const List& entries) {
  std::vector<std::string> texts;
  texts.reserve(entries.size());
  for (const Json& entry : entries) {
    texts.push_back(entry.text_);
  }
  return enclose('[', texts, ']');
}

Json Json::object(const Members& members) {
  std::vector<std::string> texts;
  texts.reserve(members.size());
  for (const auto& [key, value] : members) {
    texts.push_back(Json(key).text_ + ": " + value.text_);
  }
  return enclose('{', texts, '}');
}

// Strings hold no raw line break, so each one is from `enclose`.
std::string Json::line() const {
  std::string result;
  for (size_t index = 0; index < text_.size(); ++index) {
    if (text_[index] == '\n') {
      result += result.ends_with(',') ? " " : "";
      index = text_.find_first_not_of("\n ", index);
    }
    result += text_[index];
  }
  return result;
}

// On one line if that is short, and otherwise with a line for each entry.
Json Json::enclose(char open, const std::vector<std::string>& entries, char close) {
  constexpr size_t longest_line = 160;

  std::string flat;
  std::string indented;
  for (const std::string& entry : entries) {
    indented += flat.empty() ? "\n  " : ",\n  ";
    flat += (flat.empty() ? "" : ", ") + entry;
    for (const char letter : entry) {
      indented += letter;
      indented += letter == '\n' ? "  " : "";
    }
  }

  Json result;
  result.text_ = open + (flat.size() <= longest_line ? flat : indented + "\n") + close;
  return result;
}

}  // namespace stridewise::explain
