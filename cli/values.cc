#include "values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "core/fail.h"
#include "core/names.h"

namespace stridewise::cli {
namespace {

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// The number, if it is the whole text and fits the type.
template <class Number>
std::optional<Number> read_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }

  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    return std::nullopt;
  }
  return number;
}

bool is_enclosed(std::string_view text) {
  return (text.starts_with('[') && text.ends_with(']')) ||
         (text.starts_with('(') && text.ends_with(')'));
}

// Without any brackets, or the last comma that Python prints in "(5,)".
std::string_view items_of(std::string_view list) {
  list = trim(list);
  if (!is_enclosed(list)) {
    return list;
  }
  const std::string_view items = trim(list.substr(1, list.size() - 2));
  return items.size() > 1 && items.ends_with(',') ? items.substr(0, items.size() - 1) : items;
}

template <class Number>
std::vector<Number> read_list(std::string_view text, std::string_view separators,
                              std::string_view expected) {
  const std::string_view items = items_of(text);

  std::vector<Number> numbers;
  for (size_t start = 0; start <= items.size();) {
    const size_t end = std::min(items.find_first_of(separators, start), items.size());
    const std::optional<Number> number = read_number<Number>(items.substr(start, end - start));
    if (!number || !std::isfinite(*number)) {
      fail("expected ", expected, "; got '", text, "'");
    }
    numbers.push_back(*number);
    start = end + 1;
  }
  return numbers;
}

}  // namespace

int64_t parse_integer(std::string_view text) {
  const std::optional<int64_t> number = read_number<int64_t>(text);
  if (!number) {
    fail("expected a 64-bit integer, got '", text, "'");
  }
  return *number;
}

int64_t parse_count(std::string_view text) {
  const int64_t count = parse_integer(text);
  if (count < 1) {
    fail("expected at least 1, got ", count);
  }
  return count;
}

std::vector<int64_t> parse_list(std::string_view text) {
  return read_list<int64_t>(text, ",xX", "64-bit integers, as in 1,2 or 1x2 or [1, 2]");
}

Dims parse_dims(std::string_view text) {
  return is_enclosed(trim(text)) && items_of(text).empty() ? Dims() : Dims(parse_list(text));
}

std::vector<double> parse_decimals(std::string_view text) {
  return read_list<double>(text, ",", "finite numbers, as in 0.5 or 0.5,0.4,0.3");
}

Scalar parse_scalar(std::string_view text) {
  if (equal_ignoring_case(text, "true") || equal_ignoring_case(text, "false")) {
    return equal_ignoring_case(text, "true");
  }
  if (const auto number = read_number<int64_t>(text)) {
    return *number == 0 && trim(text).starts_with('-') ? Scalar(-0.0) : Scalar(*number);
  }
  if (const auto number = read_number<uint64_t>(text)) {
    return *number;
  }

  const std::optional<double> number = read_number<double>(text);
  if (!number) {
    fail("expected a number that float64 can hold, nan or inf; got '", text, "'");
  }

  // Rounding could bring such an integer back into range, as another value.
  if (text.find_first_not_of("+-0123456789 ") == std::string_view::npos) {
    fail("the integer ", text, " does not fit in 64 bits; for a float, write ", text, ".0");
  }
  return *number;
}

Pads pair_up(const std::vector<int64_t>& numbers) {
  Pads pads;
  for (size_t index = 0; index + 1 < numbers.size(); index += 2) {
    pads.push_back({numbers[index], numbers[index + 1]});
  }
  return pads;
}

Pads pads_for_array(const std::vector<int64_t>& numbers, const Dims& shape) {
  if (numbers.size() == 1) {
    return Pads::repeated(shape.size(), numbers[0]);
  }
  if (std::ssize(numbers) != int64_t{2} * shape.size()) {
    fail("--pads for shape ", shape, " takes ", 2 * shape.size(),
         " numbers (before,after for each axis) or 1 for every side; got ", numbers.size());
  }
  return pair_up(numbers);
}

}  // namespace stridewise::cli
