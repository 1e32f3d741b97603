// Reads an enumerator from its name.

#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "core/fail.h"

namespace stridewise {

inline bool equal_ignoring_case(std::string_view left, std::string_view right) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter;
  };
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [&](char first, char second) { return lower(first) == lower(second); });
}

/// The row of `table` with this `name`, in any case. `what` is for the error, which lists them all.
template <class Table>
const auto& find_by_name(const Table& table, std::string_view name, std::string_view what) {
  for (const auto& row : table) {
    if (equal_ignoring_case(row.name, name)) {
      return row;
    }
  }

  std::string known;
  for (const auto& row : table) {
    known += concatenate(known.empty() ? "" : ", ", row.name);
  }
  fail(what, " must be one of ", known, "; got '", name, "'");
}

}  // namespace stridewise
